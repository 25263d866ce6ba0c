package benchlog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The benchmark prints its header and its footer as comments. Pasting can lose the # and put a prefix in its place,
// so a line is known by its words. Each function here shows the line that it reads.

// A stage is how far a run has come. A line of an earlier stage belongs to the next run.
type stage int

const (
	stageTitle stage = iota + 1 // the version and the benchmark's name
	stageOptions
	stageDevices
	stageTable
	stageEnd
)

// optionsWords start the line of options: the first in nccl-tests, and the others in rccl-tests until 2022.
var optionsWords = []string{"nThread", "nThread:", "nThreads:"}

// readHeaderLine reports whether a line's fields are those of a header or a footer.
func (p *textParser) readHeaderLine(fields []string) bool {
	for start := 0; start+1 < len(fields); start++ {
		if p.readHeaderWords(fields[start:], start) {
			return true
		}
	}
	return false
}

// readHeaderWords takes at least two fields, and the number of those that stood before them.
func (p *textParser) readHeaderWords(fields []string, prefixWidth int) bool {
	switch {
	case !startsLikeName(fields[0]):
		return false
	case strings.HasSuffix(fields[0], "ccl-tests") && fields[1] == "version": // nccl-tests or rccl-tests
		p.enter(stageTitle)
		p.run.readVersions(fields)
	case startsWith(fields, "Collective", "test", "starting:"):
		p.enter(stageTitle)
		p.run.benchmark = fieldAfter(fields, "starting:")
	case slices.Contains(optionsWords, fields[0]) && isWholeNumber(fields[1]):
		p.enterAnew(stageOptions)
		p.run.readOptions(fields)
	case startsWith(fields, "Using", "devices") && len(fields) == 2:
		p.enterAnew(stageDevices)
	case fields[0] == "Rank":
		return p.readDeviceLine(fields)
	case isColumnNames(fields):
		p.enterAnew(stageTable)
		p.table = newTable(p.run, fields, prefixWidth)
	case p.run == nil:
		return false
	case startsWith(fields, "Blocking", "Enabled:"):
		p.run.addMode(modeBlocking)
	case startsWith(fields, "Out", "of", "bounds", "values", ":") && fieldAfter(fields, ":") != "":
		p.stage = stageEnd
		p.run.readFooter(fields)
	case startsWith(fields, "Collective", "test", "concluded:"):
		if p.run.benchmark == "" {
			p.run.benchmark = fieldAfter(fields, "concluded:")
		}
	default:
		return false
	}
	return true
}

// startsLikeName spares the numbers of a row all other tests.
func startsLikeName(field string) bool { return field[0] >= 'A' }

// readVersions reads this line:
//
//	# nccl-tests version 2.19.6 nccl-headers=23203 nccl-library=23203
func (run *loggedRun) readVersions(fields []string) {
	run.isRCCL = run.isRCCL || fields[0] == "rccl-tests"
	_, library, _ := strings.Cut(fields[len(fields)-1], "-library=")
	if code, err := strconv.Atoi(library); err == nil && run.release == "" {
		run.release = formatVersion(code)
	}
}

// readOptions reads this line, in which older releases have fewer options:
//
//	# nThread 1 nGpus 1 minBytes 8 ... iters: 20 agg iters: 1 validation: 1 graph: 0
func (run *loggedRun) readOptions(fields []string) {
	graphLaunches := fieldAfter(fields, "graph:")
	if graphLaunches != "" && graphLaunches != "0" {
		run.addMode(modeGraphs)
	}
	aggregatedIterations := fieldAfter(fields, "agg", "iters:")
	run.aggregated = aggregatedIterations != "" && aggregatedIterations != "1"
	run.validationOff = fieldAfter(fields, "validation:") == "0"

	threads, _ := strconv.ParseUint(fields[1], 10, 16) // 0 stands for no value
	gpus, _ := strconv.ParseUint(fieldAfter(fields, "nGpus")+fieldAfter(fields, "nGpus:"), 10, 16)
	run.ranksPerProcess, run.layout = int(threads*gpus), describeLayout(threads, gpus)

	// A key has one word or several, and ends at a colon or at a number.
	key := ""
	for _, field := range fields {
		if isValue := !startsLikeName(field) || strings.HasSuffix(key, ":"); isValue && key != "" {
			run.addMode(modeOfKey(strings.TrimSuffix(key, ":"), field))
			key = ""
		} else {
			key += field
		}
	}
}

func describeLayout(threads, gpus uint64) string {
	if threads*gpus == 0 {
		return ""
	}
	return fmt.Sprintf("-t %d -g %d", threads, gpus)
}

// readDeviceLine reads this line, in which older releases have no group:
//
//	#  Rank  0 Group  0 Pid 11 on node1 device  0 [0000:00:06] NVIDIA H200
func (p *textParser) readDeviceLine(fields []string) (isDeviceLine bool) {
	rank, err := strconv.ParseUint(fields[1], 10, 31)
	at := slices.Index(fields, "device")
	if err != nil || at < 0 {
		return false
	}
	gpu := fields[at+1:] // its index, its bus ID and the words of its model
	host := fieldAfter(fields[:at], "on")
	if len(gpu) < 2 || host == "" {
		return false
	}
	p.enter(stageDevices)
	p.splitter.learnHost(host)
	p.run.devices.add(int(rank), device{
		group: fieldAfter(fields, "Group"),
		host:  host,
		pid:   fieldAfter(fields, "Pid"),
		bus:   gpu[0] + gpu[1],
		model: strings.Join(gpu[2:], " "),
	})
	return true
}

// readFooter reads this line:
//
//	# Out of bounds values : 0 OK
func (run *loggedRun) readFooter(fields []string) {
	run.hasFooter = true
	if fieldAfter(fields, ":") != "0" {
		run.hasWrongValues = true
	}
}
