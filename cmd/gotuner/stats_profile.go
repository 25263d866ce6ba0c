package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"gotuner/internal/job/settings"
	"gotuner/internal/measure/gputime"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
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
		if job.SlowRank != nil {
			fmt.Fprintln(w, job.SlowRank)
		}
	}
	if rest := len(profile.Jobs) - len(shown); rest > 0 {
		fmt.Fprintf(w, "--json has the step of %s.\n", plural.Count(rest, "more job"))
	}
}

func printShapeTimes(w io.Writer, shape *gputime.Shape) {
	fmt.Fprintf(w, "\nGPU time on %s. Calls and totals are summed over %s, one per rank and communicator.\n",
		match.Comm{Nodes: shape.Nodes, Ranks: shape.Ranks}.Describe(), plural.Count(shape.Traces, "trace"))
	if len(shape.Rows)+len(shape.Transfers) == 0 {
		fmt.Fprintln(w, "No collective was seen to run.")
	} else {
		printTimesTable(w, shape)
	}
	if shape.TransferNanos > 0 {
		fmt.Fprintf(w, "Sends, receives and all-to-all take %.1f%% of this time. No rule applies to them.\n",
			percentOfTime(shape, shape.TransferNanos))
	}
	if shape.HasRoughTimes {
		fmt.Fprintln(w, "Sends and receives, and all calls where CUDA has few queues, are timed by polling. "+
			"Those under a millisecond can read several times too short.")
	}
	if shape.CapturedCalls > 0 {
		fmt.Fprintf(w, "The rows leave out %s that CUDA graphs captured. %s=1 shows their replays, "+
			"and makes a graph of small collectives about 10%% slower.\n",
			plural.Count(shape.CapturedCalls, "call"), settings.Replays.Key)
	}
	if shape.DroppedTimes > 0 {
		fmt.Fprintf(w, "The times leave out %s, for which NCCL gave none that can be believed.\n",
			plural.Count(shape.DroppedTimes, "call"))
	}
	if shape.UnlistedCalls > 0 {
		fmt.Fprintf(w, "The rows leave out %s, as a trace had no room for more kinds.\n",
			plural.Count(shape.UnlistedCalls, "call"))
	}
}

// A timesRow is a row of collectives or of transfers.
type timesRow struct {
	gputime.Sums
	name, dataType, ran, channels string
}

func timesRowsOf(shape *gputime.Shape) (rows []timesRow) {
	for _, row := range shape.Rows {
		ran := "other"
		if row.Algorithm != "" {
			ran = row.Algorithm + "/" + row.Protocol
		}
		channels := fmt.Sprint(row.Channels)
		rows = append(rows, timesRow{row.Sums, row.Collective.String(), string(row.Type), ran, channels})
	}
	for _, row := range shape.Transfers {
		rows = append(rows, timesRow{row.Sums, string(row.Direction), string(row.Type), "-", "-"})
	}
	slices.SortStableFunc(rows, func(a, b timesRow) int { return cmp.Compare(b.Nanos, a.Nanos) })
	return rows
}

func printTimesTable(w io.Writer, shape *gputime.Shape) {
	fmt.Fprintln(w, "COLLECTIVE\tSIZES\tTYPE\tRAN\tCHANNELS\tCALLS\tREPLAYS\tPER CALL\tTOTAL\tSHARE\tSAMPLES")
	rows := timesRowsOf(shape)
	shown := rows[:min(len(rows), statsShownLines)]
	for _, row := range shown {
		sizes := bytesize.Format(row.Smallest)
		if row.Largest != row.Smallest {
			sizes += " to " + bytesize.Format(row.Largest)
		}
		times := "-\t-\t-"
		if row.TimedCalls > 0 {
			times = fmt.Sprintf("%s\t%s\t%.1f%%",
				formatNanos(row.Nanos/row.TimedCalls), formatNanos(row.Nanos), percentOfTime(shape, row.Nanos))
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%d\t%d\t%s\t%d\n", row.name, sizes, cmp.Or(row.dataType, "other"),
			row.ran, row.channels, row.Calls, row.Replays, times, row.Samples)
	}
	if rest := len(rows) - len(shown); rest > 0 {
		fmt.Fprintf(w, "--json has %s.\n", plural.Count(rest, "more row"))
	}
}

func percentOfTime(shape *gputime.Shape, nanos uint64) float64 {
	return 100 * float64(nanos) / float64(max(shape.Nanos+shape.TransferNanos, 1))
}

func printStep(w io.Writer, job gputime.Job) {
	process := safetext.Printable(fmt.Sprintf("process %d on %s", job.PID, job.Host))
	step := job.Step
	if step == nil {
		fmt.Fprintf(w, "No step time for %s: %s.\n", process, safetext.Printable(job.NoStep))
		return
	}
	heading, unit := "Step time", "step"
	if step.IsBlock {
		heading, unit = "The calls are too alike to tell a step. Cycle time", "cycle"
	}
	fmt.Fprintf(w, "%s: %s, the median of %s of one rank (%s).\n",
		heading, formatNanos(step.MedianNanos), plural.Count(step.Count, unit), process)
	if step.MayBeLonger {
		fmt.Fprintln(w, "A longer run could still show it to be a part of a longer step.")
	}
	if step.CollectiveShare != nil {
		fmt.Fprintf(w, "Collectives run during %.1f%% of it, whether or not they overlap with compute.\n",
			100**step.CollectiveShare)
	} else {
		fmt.Fprintln(w, "The share of collectives is unknown, as one communicator's trace holds less than a step.")
	}
	if step.TransferShare > 0 {
		fmt.Fprintf(w, "Sends, receives and all-to-all run during %.1f%% of it.\n", 100*step.TransferShare)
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
