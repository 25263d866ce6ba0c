// Package benchlog reads the output of nccl-tests and rccl-tests, and NVIDIA's performance CSV, into labelled runs.
package benchlog

import (
	"cmp"
	"fmt"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/text/safetext"
)

// Default is the choice of a run in which nothing was forced.
var Default = config.Choice{Cell: config.LeaveToNCCL()}

// A Setup is everything but the choice and the size that affects a time. Times of different setups are never pooled.
type Setup struct {
	Collective config.Collective `json:"collective"`
	Nodes      int               `json:"nodes"`
	Ranks      int               `json:"ranks"`
	PipeOps    int               `json:"pipe_ops"` // or config.Any
	GPU        string            `json:"gpu"`
	NCCL       string            `json:"nccl"`
	Data       string            `json:"data"`  // type and reduction
	Modes      string            `json:"modes"` // graphs, registered buffers, blocking
}

// Topology names the collective and the communicator.
func (s Setup) Topology() string {
	return fmt.Sprintf("%s, %s, %s", s.Collective, plural.Count(s.Nodes, "node"), plural.Count(s.Ranks, "rank"))
}

func (s Setup) String() string {
	parts := []string{s.Topology(), cmp.Or(s.GPU, "GPU unknown"), "NCCL " + cmp.Or(s.NCCL, "unknown")}
	if s.PipeOps != config.Any {
		parts = append(parts, fmt.Sprint("numPipeOps ", s.PipeOps))
	}
	for _, part := range []string{s.Data, s.Modes} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return safetext.Printable(strings.Join(parts, ", "))
}

// A Run is one launch of one benchmark.
type Run struct {
	Path  string
	Setup Setup // without Data, which is per row
	Rows  []Row
}

// A Row is one size's result.
type Row struct {
	Bytes  uint64
	Data   string
	Choice config.Choice
	Micros float64 // the geometric mean of out-of-place and in-place
	Wrong  bool

	Own     config.Cell   // in a default row, what NCCL chose; NoCell if the log does not say
	Offered []config.Cell // nil if the log does not say
}
