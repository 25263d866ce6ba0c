// Package gputime sums up the profiler's traces in a folder: where the GPU's time in collectives went, and how long
// the job's step is.
package gputime

import (
	"cmp"
	"maps"
	"math/bits"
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
	// Traces counts the records: one for each rank of each communicator.
	Traces int `json:"traces"`
	// Nanos is the time of the Rows, and TransferNanos that of the Transfers.
	Nanos         uint64 `json:"nanos"`
	TransferNanos uint64 `json:"transfer_nanos"`
	DroppedTimes  uint64 `json:"dropped_times"`
	// UnlistedCalls are in no row, because their trace had no room for another.
	UnlistedCalls uint64 `json:"unlisted_calls"`
	// CapturedCalls were captured in CUDA graphs whose replays were not seen. They are in no row.
	CapturedCalls uint64 `json:"captured_calls"`
	// HasRoughTimes says that some times come from looking once a millisecond which kernel runs.
	HasRoughTimes bool `json:"has_rough_times"`
	// Rows and Transfers each begin with the one that took longest.
	Rows      []*Row         `json:"rows"`
	Transfers []*TransferRow `json:"transfers"`

	rows      map[Kind]*Row
	transfers map[TransferKind]*TransferRow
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
	Sums
}

// A TransferKind is what the transfers of a row have in common. The fields are as in Kind.
type TransferKind struct {
	Direction trace.Direction `json:"direction"`
	From      uint64          `json:"from"`
	Type      trace.DataType  `json:"type"`
}

// A TransferRow sums up sends, receives or all-to-alls of one kind.
type TransferRow struct {
	TransferKind
	Sums
}

// Sums are the figures of a row.
type Sums struct {
	Smallest   uint64 `json:"smallest"`
	Largest    uint64 `json:"largest"`
	Calls      uint64 `json:"calls"`
	Bytes      uint64 `json:"bytes"`
	Replays    uint64 `json:"replays"` // among the calls
	TimedCalls uint64 `json:"timed_calls"`
	Nanos      uint64 `json:"nanos"` // of the timed calls
	// Samples is how many calls were measured. If they are fewer than the timed calls, the time is scaled up from them.
	Samples uint64 `json:"samples"`
}

// Summarize reads the traces in and below dir, and returns nil if there are none. It holds the calls of only one
// process at a time.
func Summarize(dir string) *Summary {
	// Merging the stats of the same folder names the folders that cannot be read.
	outlines, skipped, _ := trace.ReadAll(dir, trace.ReadOutline)
	if len(outlines)+len(skipped) == 0 {
		return nil
	}
	summary := &Summary{Shapes: []*Shape{}, Jobs: []Job{}, Skipped: []string{}} // JSON shows these as [], not as null
	for _, err := range skipped {
		summary.Skipped = append(summary.Skipped, err.Error())
	}
	for _, file := range outlines {
		summary.shapeOf(file).add(file)
	}
	slices.SortFunc(summary.Shapes, func(a, b *Shape) int { return cmp.Or(a.Nodes-b.Nodes, a.Ranks-b.Ranks) })
	for _, shape := range summary.Shapes {
		shape.Rows = slices.AppendSeq([]*Row{}, maps.Values(shape.rows))
		slices.SortFunc(shape.Rows, compareRows)
		shape.Transfers = slices.AppendSeq([]*TransferRow{}, maps.Values(shape.transfers))
		slices.SortFunc(shape.Transfers, compareTransfers)
	}
	summary.addJobs(outlines)
	return summary
}

func (s *Summary) shapeOf(file *trace.File) *Shape {
	for _, shape := range s.Shapes {
		if shape.Nodes == file.Nodes && shape.Ranks == file.Ranks {
			return shape
		}
	}
	shape := newShape(file.Nodes, file.Ranks)
	s.Shapes = append(s.Shapes, shape)
	return shape
}

func newShape(nodes, ranks int) *Shape {
	return &Shape{Nodes: nodes, Ranks: ranks, rows: map[Kind]*Row{}, transfers: map[TransferKind]*TransferRow{}}
}

func (s *Shape) add(file *trace.File) {
	s.Traces++
	s.DroppedTimes += file.DroppedTimes
	s.HasRoughTimes = s.HasRoughTimes || file.IsPolled
	s.UnlistedCalls += file.OpsWithoutTotal
	if file.HasOwnClock {
		s.CapturedCalls += file.CapturedCalls
	}
	for _, total := range file.Totals {
		kind := kindOf(total)
		if s.rows[kind] == nil {
			s.rows[kind] = &Row{Kind: kind}
		}
		s.rows[kind].add(total)
		s.Nanos += total.Nanos
	}
	for _, total := range file.TransferTotals {
		kind := TransferKind{Direction: total.Direction, From: powerOfTwoBelow(total.Smallest), Type: total.Type}
		if s.transfers[kind] == nil {
			s.transfers[kind] = &TransferRow{TransferKind: kind}
		}
		s.transfers[kind].add(total)
		s.TransferNanos += total.Nanos
	}
}

func powerOfTwoBelow(bytes uint64) uint64 {
	if bytes == 0 {
		return 0
	}
	return 1 << (bits.Len64(bytes) - 1)
}

func kindOf(total trace.Total) Kind {
	kind := Kind{Collective: total.Collective, Type: total.Type, Channels: total.Channels}
	kind.From = powerOfTwoBelow(total.Smallest)
	if total.KnownCell {
		kind.Algorithm, kind.Protocol = total.Cell.Algorithm.String(), total.Cell.Protocol.String()
	}
	return kind
}

func (s *Sums) add(total trace.Total) {
	if s.Calls == 0 || total.Smallest < s.Smallest {
		s.Smallest = total.Smallest
	}
	s.Largest = max(s.Largest, total.Largest)
	s.Calls += total.Calls
	s.Bytes += total.Bytes
	s.Replays += total.Replays
	s.TimedCalls += total.TimedCalls
	s.Nanos += total.Nanos
	s.Samples += total.Samples
}

func compareTransfers(a, b *TransferRow) int {
	return cmp.Or(cmp.Compare(b.Nanos, a.Nanos), cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.From, b.From),
		cmp.Compare(a.Type, b.Type))
}

func compareRows(a, b *Row) int {
	return cmp.Or(cmp.Compare(b.Nanos, a.Nanos), cmp.Compare(a.Collective, b.Collective), cmp.Compare(a.From, b.From),
		cmp.Compare(a.Type, b.Type), cmp.Compare(a.Algorithm, b.Algorithm), cmp.Compare(a.Protocol, b.Protocol),
		cmp.Compare(a.Channels, b.Channels))
}

// HasCaptures reports whether a trace below dir shows a collective in a CUDA graph.
func HasCaptures(dir string) bool {
	files, _, _ := trace.ReadAll(dir, trace.ReadOutline) // a trace that cannot be read shows none
	return slices.ContainsFunc(files, func(file *trace.File) bool { return file.CapturedCalls > 0 })
}
