package selftest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"gotuner/internal/launch"
)

// A Job is everything that came back from one launch of the workers.
type Job struct {
	Reports     []*Report // by rank
	Size        int       // the ranks expected; 0 if nobody said
	LaunchError error
	Output      launch.Tail // what the launcher printed besides reports
	Shell       Shell

	numbering numbering // that gave the reports their ranks
}

// numRanks counts the ranks that were expected, or those that reported if they are more.
func (j *Job) numRanks() int { return max(j.Size, len(j.Reports)) }

// Gather runs the workers and collects their reports. A size of 0 takes the launcher's word for it.
func Gather(ctx context.Context, shell Shell, argv []string, size int, timeout time.Duration) (*Job, error) {
	c := newCollector()
	output := &launch.Lines{Each: c.readLine}
	err := launch.Run(ctx, argv, timeout, output, output)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if errors.Is(err, launch.ErrNotStarted) {
		return nil, err
	}
	output.Flush()
	job := c.job(shell, size)
	job.LaunchError = err
	return job, nil
}

type collector struct {
	frames   assembler
	byWorker map[string]*Report
	output   launch.Tail
}

func newCollector() *collector { return &collector{byWorker: map[string]*Report{}} }

func (c *collector) readLine(line []byte) {
	hasFrames := c.frames.scan(line, c.readReport)
	if !hasFrames {
		c.output.Add(string(line))
	}
}

func (c *collector) readReport(message []byte) {
	report := &Report{}
	if err := json.Unmarshal(message, report); err != nil {
		return // its rank then counts as silent or unfinished
	}
	// A worker's first report may arrive after its final one, and must not replace that.
	isFinal := report.Findings != nil || report.Crash != ""
	if isFinal || c.byWorker[report.Worker] == nil {
		c.byWorker[report.Worker] = report
	}
}

func (c *collector) job(shell Shell, size int) *Job {
	job := &Job{Size: size, Output: c.output, Shell: shell}
	job.Reports = slices.Collect(maps.Values(c.byWorker))
	job.numbering = innermostNumbering(job.Reports, shell.positions)
	job.numbering.number(job.Reports)
	slices.SortFunc(job.Reports, func(a, b *Report) int {
		return cmp.Or(a.Rank-b.Rank, strings.Compare(a.Host, b.Host))
	})
	if size == 0 {
		for _, report := range job.Reports {
			job.Size = max(job.Size, report.Size)
		}
	}
	return job
}
