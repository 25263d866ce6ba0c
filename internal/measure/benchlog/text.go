package benchlog

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"gotuner/internal/measure/sweeplog"
)

// The reasons for leaving out rows that are in no run's table.
const (
	strayRows = "rows without a header; they need the benchmark's lines above them, " +
		"with a Rank line for each rank and the names of the columns"
	commentedRows = "rows that are commented out"
)

// A textParser reads a text log, which can hold any number of runs.
//
// It splits each line into the benchmark's output and a message of NCCL's (interleaved.go). Output can be a line of the
// header (header.go), a part of a row (table.go) or what a job script echoes (script.go). Messages tell more about the
// run (messages.go).
type textParser struct {
	file     *file
	splitter lineSplitter
	script   script
	sweep    *sweeplog.Log // nil unless gotuner sweep wrote the file

	run      *loggedRun // nil before the first run
	stage    stage
	table    *table     // nil until the run names its columns
	previous *loggedRun // the run before this one, or nil
	next     *loggedRun // collects what NCCL prints ahead of a run's header

	hasStrayRows, hasMessages bool
}

func readText(f *file, text io.Reader) error {
	parser := &textParser{file: f, next: newLoggedRun()}
	readErr := eachLine(text, parser.readLine)
	if err := parser.sweepErr(); err != nil {
		return err
	}
	parser.endRun()
	if readErr != nil {
		return readErr
	}
	switch {
	case parser.previous != nil || parser.hasStrayRows:
		return nil
	case parser.hasMessages:
		return errors.New("a job's log, which has NCCL's lines but no benchmark's times; " +
			"gotuner tune finds rules for a job, and gotuner stats shows its calls")
	}
	return errors.New("no nccl-tests output or performance CSV in it")
}

// sweepErr returns why the file, if it is a sweep's log, cannot be trusted.
func (p *textParser) sweepErr() error {
	if p.sweep == nil {
		return nil
	}
	return p.sweep.Err()
}

func (p *textParser) readLine(number int, line string) {
	if number == 1 {
		p.sweep = sweeplog.Begin(line)
	}
	if p.sweep != nil {
		isHeader := p.sweep.ReadLine(line)
		if isHeader || p.sweep.Err() != nil {
			return
		}
	}
	output, message := p.splitter.split(removeColours(line))
	fields := splitFields(output)
	switch {
	case p.readHeaderLine(fields):
		p.run.noteStart(line)
	case p.readRowLine(output, fields):
		if p.inRun() && p.run.rows.numAdded == 1 {
			p.run.noteStart(line)
		}
	case message == "":
		p.script.readLine(output, p.inRun())
		// The library prints its version without the usual prefix, so that line looks like any other output.
		p.readVersion(output)
	}
	if message != "" {
		p.readMessage(message)
	}
}

// inRun reports whether a run has begun and has not reached its footer.
func (p *textParser) inRun() bool { return p.run != nil && p.stage != stageEnd }

// readRowLine reports whether a line holds a row, or a piece of one.
func (p *textParser) readRowLine(output string, fields []string) bool {
	isComment := strings.HasPrefix(strings.TrimSpace(output), "# ")
	if p.stage == stageTable && !isComment {
		isRow, lostRow := p.table.readLine(fields)
		if lostRow {
			p.file.leaveOut(brokenRows)
		}
		if isRow {
			return true
		}
	}
	switch {
	case csvDataRow.MatchString(output):
		p.file.leaveOut(csvRowsWithoutHeader)
	case !resemblesRow(fields):
		return false
	case isComment:
		p.file.leaveOut(commentedRows)
	case p.stage == stageTable:
		p.file.leaveOut(brokenRows)
	default:
		p.file.leaveOut(strayRows)
	}
	p.hasStrayRows = true
	return true
}

// readMessage ignores most messages between two runs, because they could be about either.
func (p *textParser) readMessage(message string) {
	p.hasMessages = true
	p.readVersion(message)
	switch {
	case p.inRun():
		p.run.readMessage(message)
	case p.run == nil:
		p.next.readSetupMessage(message)
	}
}

// readVersion gives a release that stands between two runs to the earlier one, unless that has its own.
func (p *textParser) readVersion(text string) {
	if p.inRun() || (p.run != nil && p.run.release == "") {
		p.run.readVersionMessage(text)
	} else {
		p.next.readVersionMessage(text)
	}
}

// enter moves to a stage that has several lines. It starts a new run if the current one is past that stage.
func (p *textParser) enter(next stage) {
	if p.run == nil || p.stage > next {
		p.startRun(next)
	}
	p.stage = next
}

// enterAnew moves to a stage by its first line, which a run prints only once.
func (p *textParser) enterAnew(next stage) {
	if p.stage == next {
		p.startRun(next)
	}
	p.enter(next)
}

func (p *textParser) startRun(first stage) {
	p.endRun()
	p.run = p.next
	p.next = newLoggedRun()
	p.run.sweep = p.sweep
	p.run.lacksOptions = first > stageOptions
	p.run.echoed = p.script.take()
}

func (p *textParser) endRun() {
	if p.run == nil {
		return
	}
	if p.table != nil && p.table.hasPartialRow() {
		p.table.dropPartialRow()
		p.file.leaveOut(brokenRows)
	}
	if p.sweep != nil {
		p.run.command = p.sweep.Command
		p.run.started = cmp.Or(p.sweep.Started, p.run.started)
		p.run.benchmark = cmp.Or(p.run.benchmark, p.run.echoed.benchmark())
	} else {
		p.run.addEchoed()
	}
	if p.run.continues(p.previous) {
		p.run.inherit(p.previous)
		p.file.warn("a run lacks the first lines of its header, and is taken to be like the run above it")
	}
	p.file.finishRun(p.run)
	p.previous = p.run
	p.run = nil
	p.table = nil
}
