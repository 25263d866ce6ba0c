package benchlog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gotuner/internal/text/spelling"
)

// Any option of the benchmark is a mode unless it is known to be harmless, because each release gains new ones.

const (
	// These options choose what the rows show anyway, change only the output, or are read from the header.
	harmlessLetters = "tgbeifnmwcodGzCNpTJSMZXAh"
	// maxModes and maxModeLength keep a setup's name readable.
	maxModes, maxModeLength = 32, 40
)

var (
	harmlessOptions = strings.Fields("nthreads ngpus minbytes maxbytes stepbytes stepfactor iters agg_iters " +
		"warmup_iters check op datatype cudagraph blocking report_cputime run_cycles parallel_init timeout " +
		"output_file report_timestamps memory memory_report rccl_output_format rccl_output_file " +
		"output_algo_proto_channels help")
	// harmlessKeys are the same for the line of options and for JSON, in the spelling of spelling.Fold.
	harmlessKeys = strings.Fields("nthread nthreads ngpus nranks minbytes maxbytes minimumbytes maximumbytes step " +
		"stepfactor stepbytes validation aggiters aggregatediterations graph blockingcollectives parallelinit devices")

	// option has groups for a long name, a short one, and a value in the same word.
	option = regexp.MustCompile(`^(?:--([A-Za-z][\w-]*)=?|-([A-Za-z]))(.*)$`)
)

// readArguments takes the benchmark's command line, for the options that its header does not show.
func (run *loggedRun) readArguments(arguments []string) {
	run.command = strings.Join(arguments, " ")
	values := map[string]string{} // getopt keeps an option's last
	for i, argument := range arguments {
		parts := option.FindStringSubmatch(argument)
		if parts == nil {
			continue
		}
		name, value := parts[1]+parts[2], parts[3]
		if value == "" && i+1 < len(arguments) && !option.MatchString(arguments[i+1]) {
			value = arguments[i+1]
		}
		values[name] = value
	}
	for name, value := range values {
		run.addMode(modeOfOption(name, value))
	}
}

// modeOfOption returns "" for one that changes no time.
func modeOfOption(name, value string) string {
	switch {
	case name == "R" || name == "local_register":
		return map[string]string{"1": modeRegistered, "2": modeSymmetric}[value]
	// The default, 1, reports the mean over the ranks.
	case name == "a" || name == "average":
		return map[string]string{"0": modeFirstRank, "2": modeFastestRank, "3": modeSlowestRank}[value]
	case len(name) == 1 && strings.Contains(harmlessLetters, name), slices.Contains(harmlessOptions, name):
		return ""
	case len(name) == 1:
		return strings.TrimSpace("-" + name + " " + value)
	}
	return strings.TrimSpace("--" + name + " " + value)
}

// modeOfKey is the same for what a header or JSON says. A default is no mode, as a log that lacks the key has it too.
func modeOfKey(key, value string) string {
	switch key = spelling.Fold(key); {
	case key == "iters" || key == "iterations":
		return unlessDefault(value+" iterations", value, "20")
	case key == "warmupiters":
		return unlessDefault(value+" warm-up iterations", value, "1", "5") // releases differ in that
	case slices.Contains(harmlessKeys, key):
		return ""
	}
	return unlessDefault(fmt.Sprint(key, " ", value), value, "0", "false", "")
}

func unlessDefault(mode, value string, defaults ...string) string {
	if slices.Contains(defaults, value) {
		return ""
	}
	return mode
}
