package benchlog

import "strings"

// readArguments takes the benchmark's command line, for the options that its header does not show.
func (run *loggedRun) readArguments(arguments []string) {
	run.command = strings.Join(arguments, " ")
	switch optionValue(arguments, "-R", "--local_register") {
	case "", "0":
	case "2":
		run.addMode(modeSymmetric)
	default:
		run.addMode(modeRegistered)
	}
	// The default, 1, reports the mean over the ranks.
	switch optionValue(arguments, "-a", "--average") {
	case "0":
		run.addMode(modeFirstRank)
	case "2":
		run.addMode(modeFastestRank)
	case "3":
		run.addMode(modeSlowestRank)
	}
}

// optionValue returns the last value of an option, in any of getopt's spellings, or "".
func optionValue(arguments []string, short, long string) (value string) {
	for i, argument := range arguments {
		switch {
		case (argument == short || argument == long) && i+1 < len(arguments):
			value = arguments[i+1]
		case strings.HasPrefix(argument, long+"="):
			value = argument[len(long+"="):]
		case strings.HasPrefix(argument, short):
			value = argument[len(short):]
		}
	}
	return value
}
