package benchlog

import (
	"cmp"
	"regexp"
	"strings"
)

// benchmarkSuffix ends the name of every binary of nccl-tests.
const benchmarkSuffix = "_perf"

var (
	// benchmarkName matches the name of such a binary, such as all_reduce_perf.
	benchmarkName = regexp.MustCompile(`[a-z_]+` + benchmarkSuffix)
	// benchmarkCommand matches a binary with its options. What precedes them is left out, since it can hold secrets.
	benchmarkCommand = regexp.MustCompile(`[a-z_]+` + benchmarkSuffix + `\w*(?:\s+--?[A-Za-z][\w=]*(?:\s+[\w./]+\b)?)+`)

	// assignment matches NCCL_X=1, also in quotes and in srun's list, and MPICH's "-genv NCCL_X 1". A backtick ends it.
	assignment = regexp.MustCompile(`(?:\b([NR]CCL_\w+)=|-g?env\s+([NR]CCL_\w+)\s+)("[^"]*"|'[^']*'|[^\s"'\x60]*)`)
	// nextInList matches the comma before the next variable in srun --export=ALL,A=1,B=2.
	nextInList = regexp.MustCompile(`,([A-Z]\w*=)`)
	// listedVariable matches a line of what env prints.
	listedVariable = regexp.MustCompile(`^([NR]CCL_\w+)=(\S*)$`)
	exportCommand  = regexp.MustCompile(`\b(?:export|declare -x)\s`)
	unsetCommand   = regexp.MustCompile(`\bunset\s+(.*)`)
	disabledLine   = regexp.MustCompile(`^#+\s*(?:export|unset)\s`)
)

// An echo is what a job script printed about one run before it started it.
type echo struct {
	environment environment
	command     string
	mentioned   string // the last benchmark that was named at all
}

// benchmark is needed because a log before nccl-tests 2.16.7 does not state it.
func (e echo) benchmark() string { return cmp.Or(benchmarkName.FindString(e.command), e.mentioned) }

// A script follows the lines that a job script prints around its runs. The zero value is ready.
//
// An exported variable holds until it is unset, and a list of the environment until the next such list. Any other
// assignment holds for the next run alone.
type script struct {
	exported    environment
	listed      environment
	listIsStale bool // a run has started since the list was printed
	next        echo
	isListing   bool   // the commands since the last run force different things, so any of them could be the next
	continued   string // the lines so far of a command that ends in a backslash
}

// readLine takes a line that is not the benchmark's. Within a run, only a command can be about the next one.
func (s *script) readLine(line string, inRun bool) {
	line = s.continued + strings.TrimSpace(line)
	s.continued = ""
	if start, continues := strings.CutSuffix(line, `\`); continues && len(line) < maxLineBytes {
		s.continued = start + " "
		return
	}
	if !strings.Contains(line, "CCL_") && !strings.Contains(line, benchmarkSuffix) {
		return
	}
	command := benchmarkCommand.FindString(line)
	isTraced := strings.HasPrefix(line, "+") // by set -x
	if disabledLine.MatchString(line) || (inRun && command == "" && !isTraced) {
		return
	}

	forcingBefore := s.next.environment.forcing()
	s.readVariables(line)
	if s.next.command != "" && s.next.environment.forcing() != forcingBefore {
		s.isListing = true
	}
	s.next.command = cmp.Or(strings.Join(strings.Fields(command), " "), s.next.command)
	s.next.mentioned = cmp.Or(benchmarkName.FindString(line), s.next.mentioned)
}

func (s *script) readVariables(line string) {
	if groups := unsetCommand.FindStringSubmatch(line); groups != nil {
		for name := range strings.FieldsSeq(strings.ReplaceAll(groups[1], ";", " ")) {
			s.exported.set(name, "")
			s.listed.set(name, "")
			s.next.environment.set(name, "")
		}
	}
	if groups := listedVariable.FindStringSubmatch(line); groups != nil {
		s.list(groups[1], groups[2])
	}
	isExport := exportCommand.MatchString(line)
	for _, groups := range assignment.FindAllStringSubmatch(nextInList.ReplaceAllString(line, " $1"), -1) {
		name := groups[1] + groups[2]
		value := strings.TrimRight(strings.Trim(groups[3], `"'`), ",;)]*|.") // which prose and Markdown put after it
		if strings.Contains(value, "$") {
			continue // the shell has not expanded it yet
		}
		s.next.environment.set(name, value)
		if isExport {
			s.exported.set(name, value)
		}
	}
}

func (s *script) list(name, value string) {
	if s.listIsStale {
		s.listed = environment{}
		s.listIsStale = false
	}
	// A script forces each run anew, and may then print an empty list for the default.
	if name != algoVariable && name != protoVariable {
		s.listed.set(name, value)
	}
}

// take returns what holds for the run that starts now.
func (s *script) take() echo {
	if s.isListing {
		*s = script{}
	}
	taken := s.next
	taken.environment.fillFrom(s.exported)
	taken.environment.fillFrom(s.listed)
	s.next = echo{}
	s.listIsStale = true
	return taken
}

// addEchoed adds what the script said, where the run's own output does not say otherwise.
func (run *loggedRun) addEchoed() {
	run.environment.fillFrom(run.echoed.environment)
	run.benchmark = cmp.Or(run.benchmark, run.echoed.benchmark())
	run.readArguments(strings.Fields(run.echoed.command))
}
