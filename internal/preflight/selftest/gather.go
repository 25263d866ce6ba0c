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

	"gotuner/internal/measure/launch"
)

// A Job is everything that came back from one launch of the workers.
type Job struct {
	Reports     []*Report // by rank
	Size        int       // the ranks expected; 0 if nobody said
	LaunchError error
	Output      launch.Tail // what the launcher printed besides reports
}

// Gather runs the workers and collects their reports. A size of 0 takes the launcher's word for it.
func Gather(ctx context.Context, argv []string, size int, timeout time.Duration) (*Job, error) {
	c := newCollector()
	output := &launch.Lines{Each: c.readLine}
	err := launch.Run(ctx, argv, timeout, output, output)
	if ctx.Err() != nil || errors.Is(err, launch.ErrNotStarted) {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	output.Flush()
	job := c.job(size)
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
	hasFrames := c.frames.scan(line, func(message []byte) {
		report := &Report{}
		if json.Unmarshal(message, report) == nil && (c.byWorker[report.Worker] == nil || report.Findings != nil || report.Crash != "") {
			c.byWorker[report.Worker] = report
		}
	})
	if !hasFrames {
		c.output.Add(string(line))
	}
}

func (c *collector) job(size int) *Job {
	job := &Job{Size: size, Output: c.output}
	job.Reports = slices.SortedFunc(maps.Values(c.byWorker), func(a, b *Report) int {
		return cmp.Or(a.Rank-b.Rank, strings.Compare(a.Host, b.Host))
	})
	if size == 0 {
		for _, report := range job.Reports {
			job.Size = max(job.Size, report.Size)
		}
	}
	return job
}
