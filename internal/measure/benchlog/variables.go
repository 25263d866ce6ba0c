package benchlog

import (
	"regexp"
	"strings"
)

// People name a log after the variable that they tried, as in FI_CXI_DEFAULT_CQ_SIZE_4096 or NCCL_LL128_BUFFSIZE=8192.
// The words of such a name are no label, and its value is a setting of the run.

const (
	capitalWord = `[A-Z][A-Z0-9]*`
	// transportPrefix starts the variables of the libraries below NCCL.
	transportPrefix = `(?:FI|OFI|UCX|UCC|OMPI|MPICH|HSA|NVSHMEM)`
	libraryPrefix   = `(?:[NR]CCL|CUDA|HIP|` + transportPrefix + `)`
	// settingNoun ends a variable's name, and hardly any other.
	settingNoun = `(?:BUFFSIZE|CHUNKSIZE|BUFFERS|THRESHOLDS?|NTHREADS|CTAS|ENABLE|DISABLE)`
	nameStart   = `(?:^|[^A-Za-z0-9])`
	nameEnd     = `(?:$|[^A-Za-z0-9])`
	// valueAfterName has a group for a value behind an equals sign, and one for a number without it.
	valueAfterName = `(?:=([A-Za-z0-9]+)|[_-](\d+[KMG]?))?`
)

var (
	// variableInName has groups for the name and for the value.
	variableInName = regexp.MustCompile(nameStart + `(` + strings.Join([]string{
		transportPrefix + `(?:_` + capitalWord + `){2,}`,
		`(?i:` + transportPrefix + `(?:_` + capitalWord + `){2,}?_SIZE)`,
		`(?i:` + libraryPrefix + `(?:_` + capitalWord + `)+?_` + settingNoun + `)`,
		capitalWord + `(?:_` + capitalWord + `){2,}_SIZE`,
		`NCCL_(?:NVLS|LL128|P2P|IB|NET)(?:_` + capitalWord + `)*_(?:NCHANNELS|C2C|LEVEL)`,
	}, "|") + `)` + valueAfterName + nameEnd)
	// assignmentInName matches any other variable of a library, which the equals sign gives away.
	assignmentInName = regexp.MustCompile(nameStart + `(` + libraryPrefix + `(?:_` + capitalWord + `)+)=([A-Za-z0-9]+)`)
	// forcingInName matches the variables whose values are labels.
	forcingInName = regexp.MustCompile(`(?i)_(?:ALGO|PROTO|M(?:IN|AX)_NCHANNELS)`)
)

// cutVariables returns a name with a meaningless word in the place of each variable, and those that have a value.
func cutVariables(name string) (rest string, variables map[string]string) {
	variables = map[string]string{}
	rest = forcingInName.ReplaceAllStringFunc(name, func(text string) string {
		return strings.ReplaceAll(text, "_", " ")
	})
	for _, pattern := range []*regexp.Regexp{assignmentInName, variableInName} {
		for at := pattern.FindStringIndex(rest); at != nil; at = pattern.FindStringIndex(rest) {
			groups := pattern.FindStringSubmatch(rest)
			if value := strings.Join(groups[2:], ""); value != "" {
				variables[strings.ToUpper(groups[1])] = value
			}
			rest = rest[:at[0]] + " x " + rest[at[1]:]
		}
	}
	return rest, variables
}
