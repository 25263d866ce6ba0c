package benchlog

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"gotuner/internal/measure/sweeplog"
)

// benchmarkSuffix ends the name of every binary of nccl-tests.
const benchmarkSuffix = "_perf"

// benchmarkName matches the name of such a binary, such as all_reduce_perf.
var benchmarkName = regexp.MustCompile(`[a-z_]+` + benchmarkSuffix)

// A textParser reads a text log, which can hold any number of runs.
//
// It splits each line into the benchmark's output and a message of NCCL's (interleaved.go). Output with a # is a
// comment (comments.go), other output may be part of a row (table.go), and messages tell more about the run
// (messages.go).
type textParser struct {
	file     *file
	splitter lineSplitter
	sweep    *sweeplog.Log // nil unless gotuner sweep wrote the file

	run   *loggedRun // nil before the first run
	table *table     // nil until the run names its columns
	// pastOpening is set once the run is beyond the lines that can open one, so that the next such line starts another.
	pastOpening bool
	// nextBenchmark is the benchmark that was last mentioned outside a run, as in a command that a job script echoes.
	nextBenchmark string
}

func readText(f *file, text io.Reader) error {
	parser := &textParser{file: f}
	runsBefore := f.reader.Runs
	readErr := eachLine(text, parser.readLine)
	if err := parser.sweepErr(); err != nil {
		return err
	}
	parser.endRun()
	if readErr != nil {
		return readErr
	}
	if f.reader.Runs == runsBefore {
		return errors.New("no nccl-tests output or performance CSV in it")
	}
	return nil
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
	output, message := p.splitter.split(line)
	p.readOutput(output)
	if p.inRun() {
		// NCCL prints its version without the usual prefix, so that line looks like the benchmark's output.
		p.run.readMessage(cmp.Or(message, strings.TrimSpace(output)))
	} else {
		p.noteBenchmark(output)
	}
}

// inRun reports whether a run has begun and has not reached its footer.
func (p *textParser) inRun() bool { return p.run != nil && !p.run.hasFooter }

func (p *textParser) readOutput(output string) {
	if _, comment, isComment := strings.Cut(output, "#"); isComment {
		p.readComment(strings.Fields(comment))
		return
	}
	if p.table == nil || !p.inRun() {
		return
	}
	lostRow := p.table.readLine(strings.Fields(output))
	if lostRow {
		p.file.leaveOut(brokenRows)
	}
}

// noteBenchmark looks for the name of the next run's benchmark, which a log before nccl-tests 2.16.7 does not state.
func (p *textParser) noteBenchmark(output string) {
	// "Collective test concluded: all_reduce_perf" is about the previous run.
	if !strings.Contains(output, benchmarkSuffix) || strings.Contains(output, "concluded") {
		return
	}
	if name := benchmarkName.FindString(output); name != "" {
		p.nextBenchmark = name
	}
}

// openRun is called for each line that can be the first of a run. Several such lines in a row open only one.
func (p *textParser) openRun() {
	if p.run != nil && !p.pastOpening {
		return
	}
	p.endRun()
	p.run = newLoggedRun()
	p.run.sweep = p.sweep
	p.run.benchmark = p.nextBenchmark
	p.nextBenchmark = ""
}

func (p *textParser) endRun() {
	if p.run == nil {
		return
	}
	if p.table != nil && p.table.hasPartialRow() {
		p.table.dropPartialRow()
		p.file.leaveOut(brokenRows)
	}
	if p.sweep != nil && p.sweep.LoadedRanks > 0 {
		p.run.reportedNodes = p.sweep.Nodes
		p.run.reportedRanks = p.sweep.Ranks
	}
	p.file.finishRun(p.run)
	p.run = nil
	p.table = nil
	p.pastOpening = false
}
