package main

import (
	"cmp"
	"fmt"
	"io"

	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/text/safetext"
	"gotuner/internal/measure/gputime"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/match"
)

func printProfile(w io.Writer, profile *gputime.Summary) {
	for _, shape := range profile.Shapes {
		printShapeTimes(w, shape)
	}
	fmt.Fprintln(w)
	shown := profile.Jobs[:min(len(profile.Jobs), statsShownHosts)]
	for _, job := range shown {
		printStep(w, job)
	}
	if rest := len(profile.Jobs) - len(shown); rest > 0 {
		fmt.Fprintf(w, "--json has the step of %s.\n", plural.Count(rest, "more job"))
	}
}

func printShapeTimes(w io.Writer, shape *gputime.Shape) {
	fmt.Fprintf(w, "\nGPU time on %s. Calls and totals are summed over %s, one per rank and communicator.\n",
		match.Comm{Nodes: shape.Nodes, Ranks: shape.Ranks}.Describe(), plural.Count(shape.Traces, "trace"))
	shown := shape.Rows[:min(len(shape.Rows), statsShownLines)]
	if len(shown) == 0 {
		fmt.Fprintln(w, "No collective ran.")
	} else {
		fmt.Fprintln(w, "COLLECTIVE\tSIZES\tTYPE\tRAN\tCHANNELS\tCALLS\tREPLAYS\tPER CALL\tTOTAL\tSHARE")
	}
	for _, row := range shown {
		printRowTimes(w, row, shape.Nanos)
	}
	if rest := len(shape.Rows) - len(shown); rest > 0 {
		fmt.Fprintf(w, "--json has %s.\n", plural.Count(rest, "more row"))
	}
	if shape.DroppedTimes > 0 {
		fmt.Fprintf(w, "The times leave out %s, for which NCCL gave stale or impossible ones.\n",
			plural.Count(shape.DroppedTimes, "call"))
	}
	if shape.UnlistedCalls > 0 {
		fmt.Fprintf(w, "The rows leave out %s, as a trace had no room for more kinds.\n",
			plural.Count(shape.UnlistedCalls, "call"))
	}
}

func printRowTimes(w io.Writer, row *gputime.Row, shapeNanos uint64) {
	sizes := bytesize.Format(row.Smallest)
	if row.Largest != row.Smallest {
		sizes += " to " + bytesize.Format(row.Largest)
	}
	ran := "other"
	if row.Algorithm != "" {
		ran = row.Algorithm + "/" + row.Protocol
	}
	times := "-\t-\t-"
	if row.TimedCalls > 0 {
		times = fmt.Sprintf("%s\t%s\t%.1f%%", formatNanos(row.Nanos/row.TimedCalls), formatNanos(row.Nanos),
			100*float64(row.Nanos)/float64(max(shapeNanos, 1)))
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%d\t%d\t%s\n",
		row.Collective, sizes, cmp.Or(row.Type, "other"), ran, row.Channels, row.Calls, row.Replays, times)
}

func printStep(w io.Writer, job gputime.Job) {
	process := safetext.Printable(fmt.Sprintf("process %d on %s", job.PID, job.Host))
	step := job.Step
	if step == nil {
		fmt.Fprintf(w, "No step time for %s: %s.\n", process, safetext.Printable(job.NoStep))
		return
	}
	fmt.Fprintf(w, "Step time: %s, the median of %s of one rank (%s).\n",
		formatNanos(step.MedianNanos), plural.Count(step.Count, "step"), process)
	if step.CollectiveShare != nil {
		fmt.Fprintf(w, "Collectives run during %.1f%% of it, whether or not they overlap with compute.\n",
			100**step.CollectiveShare)
	} else {
		fmt.Fprintln(w, "The share of collectives is unknown, as one communicator's trace holds less than a step.")
	}
	if step.Replayed {
		fmt.Fprintln(w, "Most of its traffic is replayed from CUDA graphs, where the tuner is asked only at capture.")
	}
}

func formatNanos(nanos uint64) string {
	switch {
	case nanos >= 1e9:
		return fmt.Sprintf("%.2f s", float64(nanos)/1e9)
	case nanos >= 1e6:
		return fmt.Sprintf("%.2f ms", float64(nanos)/1e6)
	}
	return fmt.Sprintf("%.1f µs", float64(nanos)/1e3)
}
