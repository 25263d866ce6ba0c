// Package origin defines the comment in which a generated rule file says what its rules were measured on:
//
//	# gotuner origin 1: collective=allreduce | nodes=2 | ranks=16 | gpu=NVIDIA H100 | library=NCCL 2.32.3
//
// A file has one for each setup that was measured, whether or not that earned a rule. The comment has no commas or
// quotes, so it survives a spreadsheet. Readers ignore the keys that they do not know. Further comments record the
// variables that the rules were measured with (settings.go).
package origin

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gotuner/config"
	"gotuner/internal/lists"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

const (
	prefix    = "# gotuner origin 1: "
	separator = " | "
	// gpuSeparator stands between the models of a communicator that has several.
	gpuSeparator = " and "
)

// NoBaseTuner, as an origin's BaseTuner, says that there was none.
const NoBaseTuner = "none"

// An Origin is one setup that was measured. A text is "" if it is unknown.
type Origin struct {
	Collective config.Collective
	Comm       match.Comm
	GPU        string
	Library    string // such as NCCL 2.32.3
	BaseTuner  string // its name, or NoBaseTuner
}

// JoinGPUs returns an origin's GPU for some models.
func JoinGPUs(models []string) string {
	return strings.Join(lists.Distinct(models), gpuSeparator)
}

var delimiters = strings.NewReplacer("|", " ", ",", " ", ";", " ", `"`, " ")

// Clean returns a text as it is after a round trip through a comment.
func Clean(text string) string {
	return strings.TrimSpace(delimiters.Replace(safetext.Printable(text)))
}

// Comment returns the line for a rule file.
func (o Origin) Comment() string {
	var fields []string
	for _, field := range [][2]string{
		{"collective", o.Collective.String()},
		{"nodes", strconv.Itoa(o.Comm.Nodes)},
		{"ranks", strconv.Itoa(o.Comm.Ranks)},
		{"gpu", o.GPU},
		{"library", o.Library},
		{"base-tuner", o.BaseTuner},
	} {
		if field[1] != "" {
			fields = append(fields, field[0]+"="+Clean(field[1]))
		}
	}
	return prefix + strings.Join(fields, separator)
}

// Find returns the origins among the lines of a rule file.
func Find(lines []string) (origins []Origin) {
	for _, line := range lines {
		line = unpadded(line)
		if !strings.HasPrefix(line, "#") {
			continue
		}
		if found, ok := parse(line); ok {
			origins = append(origins, found)
		} else if found, ok := parseSetupHeading(line); ok {
			origins = append(origins, found)
		}
	}
	return origins
}

// unpadded undoes what a spreadsheet does to a comment: it quotes some lines, and pads all of them with separators.
func unpadded(line string) string { return strings.Trim(line, "\", ;\t\uFEFF") }

func parse(line string) (Origin, bool) {
	text, isOurs := strings.CutPrefix(line, prefix)
	if !isOurs {
		return Origin{}, false
	}
	values := map[string]string{}
	for field := range strings.SplitSeq(text, separator) {
		key, value, _ := strings.Cut(field, "=")
		values[key] = value
	}
	o, ok := newOrigin(values["collective"], values["nodes"], values["ranks"])
	o.GPU, o.Library, o.BaseTuner = values["gpu"], values["library"], values["base-tuner"]
	return o, ok
}

// setupHeading is all that the files of release 65e6cc4 say of their origin.
// Compiling it would cost each start of the library.
var setupHeading = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^# (\w+), (\d+) nodes?, (\d+) ranks, (?:GPU unknown|([^,]+)), ` +
		`(?:([NR]CCL \d[^,]*)|[NR]CCL )`)
})

func parseSetupHeading(line string) (Origin, bool) {
	parts := setupHeading().FindStringSubmatch(line)
	if parts == nil {
		return Origin{}, false
	}
	o, ok := newOrigin(parts[1], parts[2], parts[3])
	o.GPU, o.Library = Clean(parts[4]), Clean(parts[5])
	return o, ok
}

func newOrigin(collective, nodes, ranks string) (o Origin, ok bool) {
	var errs [3]error
	o.Collective, errs[0] = config.ParseCollective(collective)
	o.Comm.Nodes, errs[1] = strconv.Atoi(nodes)
	o.Comm.Ranks, errs[2] = strconv.Atoi(ranks)
	return o, cmp.Or(errs[:]...) == nil
}

// Shapes returns the different ones of some origins, in order.
func Shapes(origins []Origin) (shapes []match.Comm) {
	for _, o := range origins {
		shapes = append(shapes, o.Comm)
	}
	slices.SortFunc(shapes, match.Comm.Compare)
	return slices.Compact(shapes)
}

// Facts are the different values that some origins know of, each list sorted.
type Facts struct {
	GPUs       []string `json:"gpus,omitempty"`
	Libraries  []string `json:"libraries,omitempty"`
	BaseTuners []string `json:"base_tuners,omitempty"`
}

// Summarize returns what some origins say together.
func Summarize(origins []Origin) Facts {
	var f Facts
	for _, o := range origins {
		f.GPUs = append(f.GPUs, strings.Split(o.GPU, gpuSeparator)...)
		f.Libraries = append(f.Libraries, o.Library)
		f.BaseTuners = append(f.BaseTuners, o.BaseTuner)
	}
	return Facts{knownValues(f.GPUs), knownValues(f.Libraries), knownValues(f.BaseTuners)}
}

func knownValues(values []string) []string {
	return lists.Distinct(slices.DeleteFunc(values, isUnknown))
}

// OtherLibraries returns those that rules were measured under, and that are not the one which runs, if that is known.
func OtherLibraries(measured []string, running string) (others []string) {
	for _, library := range measured {
		// RCCL's logs add its build, which the library does not tell.
		if release, _, _ := strings.Cut(library, "-"); running != "" && release != running {
			others = append(others, library)
		}
	}
	return others
}

// List names some of the facts for people.
func List(values []string) string { return strings.Join(values, " and ") }

// String describes the facts for people, and is "" if there are none.
func (f Facts) String() string {
	parts := []string{List(f.GPUs), List(f.Libraries)}
	if f.BaseTuners != nil {
		parts = append(parts, "base tuner "+List(f.BaseTuners))
	}
	return safetext.Printable(strings.Join(slices.DeleteFunc(parts, isUnknown), ", "))
}

func isUnknown(value string) bool { return value == "" }
