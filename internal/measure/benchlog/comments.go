package benchlog

import (
	"slices"
	"strconv"
	"strings"
)

// The benchmark prints its header and its footer as comments. Each function here shows the line that it reads.

// maxDevices bounds the memory of one run. It is more than any communicator has.
const maxDevices = 1 << 20

// readComment takes the fields that follow a #.
func (p *textParser) readComment(fields []string) {
	if len(fields) < 2 {
		return
	}
	// Which of these lines comes first depends on the release of nccl-tests.
	switch {
	case strings.HasSuffix(fields[0], "ccl-tests") && fields[1] == "version": // nccl-tests or rccl-tests
		p.openRun()
		p.run.readVersions(fields)
	case fieldAfter(fields, "Collective", "test", "starting:") != "":
		p.openRun()
		p.run.benchmark = fields[len(fields)-1]
	case fields[0] == "nThread":
		p.openRun()
		p.pastOpening = true
		p.run.readOptions(fields)
	case p.run != nil:
		p.readCommentOfRun(fields)
	}
}

// readCommentOfRun reads a comment that cannot open a run.
func (p *textParser) readCommentOfRun(fields []string) {
	switch {
	case fields[0] == "Blocking":
		p.run.modes = append(p.run.modes, modeBlocking)
	case fields[0] == "Rank":
		p.splitter.learnHost(fieldAfter(fields, "on"))
		p.run.readDevice(fields)
	case fieldAfter(fields, "Out", "of", "bounds", "values", ":") != "":
		p.run.readFooter(fields)
	case isColumnNames(fields):
		p.table = newTable(p.run, fields)
		p.pastOpening = true
		p.run.hasCPUTimes = p.table.hasCPUTimes()
	}
}

// readVersions reads this line:
//
//	# nccl-tests version 2.19.6 nccl-headers=23203 nccl-library=23203
func (run *loggedRun) readVersions(fields []string) {
	_, library, _ := strings.Cut(fields[len(fields)-1], "-library=")
	if code, err := strconv.Atoi(library); err == nil {
		run.ncclVersion = formatVersion(code)
	}
}

// readOptions reads this line, in which older releases have fewer options:
//
//	# nThread 1 nGpus 1 minBytes 8 ... iters: 20 agg iters: 1 validation: 1 graph: 0
func (run *loggedRun) readOptions(fields []string) {
	graphLaunches := fieldAfter(fields, "graph:")
	if graphLaunches != "" && graphLaunches != "0" {
		run.modes = append(run.modes, modeGraphs)
	}
	aggregatedIterations := fieldAfter(fields, "agg", "iters:")
	run.aggregated = aggregatedIterations != "" && aggregatedIterations != "1"
	run.validationOff = fieldAfter(fields, "validation:") == "0"
}

// readDevice reads this line, in which older releases have no group:
//
//	#  Rank  0 Group  0 Pid 11 on node1 device  0 [0000:00:06] NVIDIA H200
func (run *loggedRun) readDevice(fields []string) {
	// With NCCL_TESTS_SPLIT each group is a communicator of its own, and the rows are about one of them.
	group := fieldAfter(fields, "Group")
	if group != "" && group != "0" {
		return
	}
	at := slices.Index(fields, "device")
	if at < 0 || len(run.devices) >= maxDevices {
		return
	}
	gpu := fields[at+1:] // its index, its bus ID and the words of its model
	if len(gpu) < 2 {
		return
	}
	run.devices = append(run.devices, device{
		host:  fieldAfter(fields, "on"),
		pid:   fieldAfter(fields, "Pid"),
		bus:   gpu[0] + gpu[1],
		model: strings.Join(gpu[2:], " "),
	})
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
