package benchlog

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
)

const (
	maxDevices = 1 << 20
	brokenRows = "rows that are cut short or garbled"
)

var (
	programName    = regexp.MustCompile(`([a-z_]+)_perf`)
	releaseVersion = regexp.MustCompile(`^NCCL (?:INFO NCCL )?version (\d+\.\d+\.\d+)`)
)

// A textParser reads a log of any number of runs.
type textParser struct {
	*file
	untangler
	sweep   *sweepLog
	run     *draft // nil between runs
	table   *table
	started bool   // the run's nThread line was seen
	banner  string // the benchmark that a job script last mentioned
}

func (f *file) readText(text io.Reader) error {
	p := &textParser{file: f}
	runsBefore := f.Runs
	err := eachLine(text, p.readLine)
	p.endRun()
	if err == nil && f.Runs == runsBefore {
		return errors.New("no nccl-tests output or performance CSV in it")
	}
	return err
}

func (p *textParser) readLine(number int, line string) {
	if number == 1 {
		p.sweep = newSweepLog(line)
	}
	if p.sweep != nil && p.sweep.readLine(line) && strings.HasPrefix(line, "#") {
		return
	}
	own, message := p.split(line)
	if _, comment, ok := strings.Cut(own, "#"); ok {
		p.readComment(strings.Fields(comment))
	} else if p.table != nil && !p.run.done {
		if !p.table.add(strings.Fields(own), p.run) {
			p.leaveOut(brokenRows)
		}
	}
	if p.run == nil || p.run.done {
		if strings.Contains(own, "_perf") && !strings.Contains(own, "concluded") {
			if name := programName.FindString(own); name != "" {
				p.banner = name
			}
		}
	} else {
		p.readMessage(cmp.Or(message, strings.TrimSpace(own)))
	}
}

// beginRun is called for each line that can be a run's first.
func (p *textParser) beginRun() {
	if p.run == nil || p.started {
		p.endRun()
		p.run = newDraft()
		p.run.sweep, p.run.program, p.banner = p.sweep, p.banner, ""
	}
}

func (p *textParser) endRun() {
	if p.table != nil && !p.table.abandon(p.run) {
		p.leaveOut(brokenRows)
	}
	if p.run != nil {
		if p.sweep != nil && p.sweep.Loaded > 0 {
			p.run.setup.Nodes, p.run.setup.Ranks = p.sweep.Nodes, p.sweep.Ranks
		}
		p.finish(p.run)
	}
	p.run, p.table, p.started = nil, nil, false
}

// after returns the field that follows the given ones.
func after(fields []string, marker ...string) string {
	for i := 0; i+len(marker) < len(fields); i++ {
		if slices.Equal(fields[i:i+len(marker)], marker) {
			return fields[i+len(marker)]
		}
	}
	return ""
}

func (p *textParser) readComment(fields []string) {
	if len(fields) < 2 {
		return
	}
	switch first := fields[0]; {
	case strings.HasSuffix(first, "ccl-tests") && fields[1] == "version":
		p.beginRun()
		_, library, _ := strings.Cut(fields[len(fields)-1], "-library=")
		if code, err := strconv.Atoi(library); err == nil {
			p.run.setup.NCCL = formatVersion(code)
		}
	case after(fields, "Collective", "test", "starting:") != "":
		p.beginRun()
		p.run.program = fields[len(fields)-1]
	case first == "nThread":
		p.beginRun()
		p.started = true
		p.readOptions(fields)
	case p.run == nil:
	case first == "Blocking":
		p.run.modes = append(p.run.modes, "blocking")
	case first == "Rank":
		p.readDevice(fields)
	case after(fields, "Out", "of", "bounds", "values", ":") != "":
		p.run.done, p.run.failed = true, p.run.failed || after(fields, ":") != "0"
	default:
		if t := newTable(fields); t != nil {
			p.table, p.started, p.run.cpuTime = t, true, t.columns[0] == "cputime"
		}
	}
}

func (p *textParser) readOptions(fields []string) {
	if graph := after(fields, "graph:"); graph != "" && graph != "0" {
		p.run.modes = append(p.run.modes, "graphs")
	}
	aggregated := after(fields, "agg", "iters:")
	p.run.aggregated, p.run.unvalidated = aggregated != "" && aggregated != "1", after(fields, "validation:") == "0"
}

func (p *textParser) readDevice(fields []string) {
	host, at := after(fields, "on"), slices.Index(fields, "device")
	p.learnHost(host)
	// With NCCL_TESTS_SPLIT each group is a communicator of its own, and the rows are about one.
	if group := after(fields, "Group"); at >= 0 && at+3 <= len(fields) && (group == "" || group == "0") && len(p.run.devices) < maxDevices {
		p.run.devices = append(p.run.devices, device{host, after(fields, "Pid"), fields[at+1] + fields[at+2], strings.Join(fields[at+3:], " ")})
	}
}

// readMessage takes what NCCL's own lines say about the run.
func (p *textParser) readMessage(message string) {
	if !strings.HasPrefix(message, "NCCL ") {
		return
	}
	d := p.run
	switch {
	case strings.Contains(message, " Bytes -> Algo "):
		p.readDecision(strings.Fields(message))
	case strings.Contains(message, " NCCL_ALGO set by environment to "):
		d.algo = after(strings.Fields(message), "to")
	case strings.Contains(message, " NCCL_PROTO set by environment to "):
		d.proto = after(strings.Fields(message), "to")
	case strings.Contains(message, " nNodes "):
		fields := strings.Fields(message)
		if nodes, err := strconv.Atoi(after(fields, "nNodes")); err == nil && nodes > 0 && after(fields, "nRanks") == strconv.Itoa(len(d.devices)) {
			d.setup.Nodes = nodes
		}
	case d.setup.NCCL == "":
		if parts := releaseVersion.FindStringSubmatch(message); parts != nil {
			d.setup.NCCL = parts[1]
		}
	}
}

func (p *textParser) readDecision(fields []string) {
	at, algo := slices.Index(fields, "Bytes"), after(fields, "Algo")
	cell, ok := parseCell(algo, after(fields, "proto"))
	if !ok || at < 2 || len(p.run.ran) > maxRunRows {
		return
	}
	bytes, err := strconv.ParseUint(fields[at-1], 10, 64)
	name := strings.TrimSuffix(fields[at-2], ":")
	// Releases that log names leave out the factor of ranks that the rows' sizes include.
	if (name == "AllGather" || name == "ReduceScatter") && !isWhole(algo) {
		bytes *= uint64(len(p.run.devices))
	}
	if err == nil {
		p.run.ran[bytes] = cell
	}
	if p.run.program == "" && name != "INFO" {
		if collective, err := config.ParseCollective(name); err == nil {
			p.run.program = collective.String()
		}
	}
}
