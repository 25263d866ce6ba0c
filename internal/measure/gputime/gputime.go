// Package gputime sums up the profiler's traces in a folder: where the GPU's time in collectives went, and how long
// the job's step is.
package gputime

import (
	"cmp"
	"io/fs"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trace"
)

// A Summary covers the traces in a folder.
type Summary struct {
	Shapes []*Shape `json:"shapes"`
	// Jobs has an entry for each set of processes that communicators connect, oldest first.
	Jobs []Job `json:"jobs"`
	// Skipped names the files that could not be read, each with the cause.
	Skipped []string `json:"skipped"`
}

// A Shape covers the communicators of one size. Every count and time is summed over their ranks.
type Shape struct {
	Nodes int `json:"nodes"`
	Ranks int `json:"ranks"`
	// Traces counts the files: one for each rank of each communicator.
	Traces       int    `json:"traces"`
	Nanos        uint64 `json:"nanos"`
	DroppedTimes uint64 `json:"dropped_times"`
	// UnlistedCalls are in no row, because their trace had no room for another.
	UnlistedCalls uint64 `json:"unlisted_calls"`
	// Rows begin with the one that took longest.
	Rows []*Row `json:"rows"`

	rows map[Kind]*Row
}

// A Kind is what the collectives of a row have in common.
type Kind struct {
	Collective config.Collective `json:"collective"`
	// From is the power of two at or below their sizes.
	From uint64 `json:"from"`
	// Type, Algorithm and Protocol are "" if NCCL named one that gotuner does not know.
	Type      trace.DataType `json:"type"`
	Algorithm string         `json:"algorithm"`
	Protocol  string         `json:"protocol"`
	Channels  int            `json:"channels"`
}

// A Row sums up collectives of one kind.
type Row struct {
	Kind
	Smallest   uint64 `json:"smallest"`
	Largest    uint64 `json:"largest"`
	Calls      uint64 `json:"calls"`
	Bytes      uint64 `json:"bytes"`
	Replays    uint64 `json:"replays"` // among the calls
	TimedCalls uint64 `json:"timed_calls"`
	Nanos      uint64 `json:"nanos"` // of the timed calls
}

// Summarize reads the traces in and below dir, and returns nil if there are none. It holds the ops of only one file
// or one process at a time.
func Summarize(dir string) *Summary {
	summary := &Summary{Shapes: []*Shape{}, Jobs: []Job{}, Skipped: []string{}} // JSON shows these as [], not as null
	var outlines []*trace.File
	for _, path := range tracePaths(dir) {
		file, err := trace.Read(path)
		if err != nil {
			summary.Skipped = append(summary.Skipped, err.Error())
			continue
		}
		summary.shapeOf(file).add(file)
		outlines = append(outlines, outlineOf(file))
	}
	if len(outlines)+len(summary.Skipped) == 0 {
		return nil
	}
	slices.SortFunc(summary.Shapes, func(a, b *Shape) int { return cmp.Or(a.Nodes-b.Nodes, a.Ranks-b.Ranks) })
	for _, shape := range summary.Shapes {
		shape.Rows = slices.AppendSeq([]*Row{}, maps.Values(shape.rows))
		slices.SortFunc(shape.Rows, compareRows)
	}
	summary.addJobs(outlines)
	return summary
}

// tracePaths passes over the folders that it cannot read. Merging the stats of the same folder names them.
func tracePaths(dir string) (paths []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(name) == trace.Extension {
			paths = append(paths, filepath.Join(dir, name))
		}
		return nil
	})
	return paths
}

func (s *Summary) shapeOf(file *trace.File) *Shape {
	for _, shape := range s.Shapes {
		if shape.Nodes == file.Nodes && shape.Ranks == file.Ranks {
			return shape
		}
	}
	shape := &Shape{Nodes: file.Nodes, Ranks: file.Ranks, rows: map[Kind]*Row{}}
	s.Shapes = append(s.Shapes, shape)
	return shape
}

func (s *Shape) add(file *trace.File) {
	s.Traces++
	s.DroppedTimes += file.DroppedTimes
	s.UnlistedCalls += file.OpsWithoutTotal
	for _, total := range file.Totals {
		kind := kindOf(total)
		if s.rows[kind] == nil {
			s.rows[kind] = &Row{Kind: kind, Smallest: total.Smallest}
		}
		s.rows[kind].add(total)
		s.Nanos += total.Nanos
	}
}

func kindOf(total trace.Total) Kind {
	kind := Kind{Collective: total.Collective, Type: total.Type, Channels: total.Channels}
	if total.Smallest > 0 {
		kind.From = 1 << (bits.Len64(total.Smallest) - 1)
	}
	if total.KnownCell {
		kind.Algorithm, kind.Protocol = total.Cell.Algorithm.String(), total.Cell.Protocol.String()
	}
	return kind
}

func (r *Row) add(total trace.Total) {
	r.Smallest = min(r.Smallest, total.Smallest)
	r.Largest = max(r.Largest, total.Largest)
	r.Calls += total.Calls
	r.Bytes += total.Bytes
	r.Replays += total.Replays
	r.TimedCalls += total.TimedCalls
	r.Nanos += total.Nanos
}

func compareRows(a, b *Row) int {
	return cmp.Or(cmp.Compare(b.Nanos, a.Nanos), cmp.Compare(a.Collective, b.Collective), cmp.Compare(a.From, b.From),
		cmp.Compare(a.Type, b.Type), cmp.Compare(a.Algorithm, b.Algorithm), cmp.Compare(a.Protocol, b.Protocol),
		cmp.Compare(a.Channels, b.Channels))
}
