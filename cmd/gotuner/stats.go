package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gotuner/config"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/gputime"
	"gotuner/internal/metrics"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// These keep the text within a screen; the JSON has everything.
const (
	statsShownHosts = 4
	statsShownLines = 30
	statsBarWidth   = 30
)

func statsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show what the tuner did in a job, and where the time went",
		Long: "Merge the counts that a job's ranks keep in " + settings.StatsDir.Key +
			", while it runs or after it was killed.\n" +
			"If the library was the job's profiler too, add the GPU's times and the step.\n" +
			"Exit 1 if the ranks had different fingerprints, unless that is printed as metrics.",
		Example: "  NCCL_GOTUNER_STATS_DIR=$PWD/stats torchrun train.py\n  gotuner stats stats",
		Args:    cobra.ExactArgs(1),
	}
	asMetrics := cmd.Flags().Bool("prometheus", false, "print metrics, for the node exporter's textfile collector")
	run := cmd.Flags().String("run", "", "the job's `name` in those metrics (default: the folder's)")
	withAction(cmd, func(c console, args []string) error {
		summary, err := readJob(c, args[0])
		if err != nil {
			return err
		}
		if *asMetrics {
			dir, _ := filepath.Abs(args[0]) // it has been read
			return metrics.Write(c.out, cmp.Or(*run, filepath.Base(dir)), summary.Summary, summary.Profile,
				summary.status)
		}
		if err := c.print(summary, summary.print); err != nil {
			return err
		}
		if len(summary.Policies) > 1 {
			return differentPolicies(summary.Policies)
		}
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("prometheus", "json")
	return cmd
}

// A jobSummary is the tuner's counts, and the profiler's traces if there are any.
type jobSummary struct {
	*stats.Summary
	Profile *gputime.Summary `json:"profile,omitempty"`
	// status is nil unless the job has a controller.
	status *desk.Status
}

func readJob(c console, dir string) (jobSummary, error) {
	counts, err := mergeStats(c, dir)
	if err != nil {
		return jobSummary{}, err
	}
	folder := dir
	for _, file := range counts.CurrentFiles() {
		folder = cmp.Or(file.Folder, folder)
	}
	status, _ := desk.ReadStatus(folder) // most jobs have none
	summary := jobSummary{counts, gputime.Summarize(dir), status}
	if summary.Profile != nil {
		for _, skipped := range summary.Profile.Skipped {
			printWarnings(c, []string{"skipped " + skipped})
		}
	}
	if counts.Communicators == 0 && !summary.hasTraces() && status == nil {
		return jobSummary{}, noStats(dir)
	}
	return summary, nil
}

func (s jobSummary) hasTraces() bool { return s.Profile != nil && len(s.Profile.Shapes) > 0 }

func (s jobSummary) print(w io.Writer) {
	if s.Communicators > 0 {
		printStats(w, s.Summary)
	} else if s.status == nil || !s.hasTraces() {
		fmt.Fprintf(w, "The folder holds no counts of the tuner, which the ranks keep in %s.\n", settings.StatsDir.Key)
	}
	if s.hasTraces() {
		printProfile(w, s.Profile)
	}
}

func differentPolicies(policies []*stats.Policy) error {
	var lines []string
	for _, p := range policies {
		shown := p.Hosts[:min(len(p.Hosts), statsShownHosts)]
		line := fmt.Sprintf("  %s from %s on %s: %s",
			p.Fingerprint, p.Source, plural.Count(len(p.Hosts), "host"), strings.Join(shown, ", "))
		lines = append(lines, safetext.Printable(line))
	}
	return fmt.Errorf("ranks had different fingerprints, or several jobs share this directory:\n%s",
		strings.Join(lines, "\n"))
}

// readStats is mergeStats for a directory that must hold some.
func readStats(c console, dir string) (*stats.Summary, error) {
	summary, err := mergeStats(c, dir)
	if err == nil && summary.Communicators == 0 {
		return nil, noStats(dir)
	}
	return summary, err
}

func noStats(dir string) error {
	return fmt.Errorf("%s holds no stats; run the job with %s set to it", dir, settings.StatsDir.Key)
}

// mergeStats merges a directory, and names the files that it skipped.
func mergeStats(c console, dir string) (*stats.Summary, error) {
	summary, err := stats.Merge(dir)
	if err != nil {
		return nil, err
	}
	for _, skipped := range summary.Skipped {
		printWarnings(c, []string{fmt.Sprintf("skipped %s: %s", skipped.File, skipped.Cause)})
	}
	return summary, nil
}

func printStats(w io.Writer, s *stats.Summary) {
	fmt.Fprintf(w, "%s, summed over %s in %s.\n", plural.Count(s.Calls, "call"),
		plural.Count(s.Communicators, "communicator"), plural.Count(s.Processes, "process"))
	var withoutRules []string
	for _, shape := range s.Shapes {
		fmt.Fprintf(w, "\n%s: %s (%s).\n",
			shape.Comm().Describe(), plural.Count(shape.Calls, "call"), shareOfCalls(s.Traffic, shape.Calls))
		if shape.Calls == 0 {
			continue
		}
		printOutcomes(w, shape.Traffic, s.Policies[0].BaseTuner)
		printSizeCounts(w, shape.Traffic)
		if shape.Rules == 0 {
			withoutRules = append(withoutRules, shape.Comm().Describe())
		}
	}
	for _, policy := range s.Policies {
		printRuleCounts(w, policy)
	}
	if withoutRules != nil {
		fmt.Fprintf(w, "Shapes with calls, and no rule for them: %s.\n", strings.Join(withoutRules, "; "))
	}
}

func shareOfCalls(t stats.Traffic, calls uint64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(calls)/float64(max(t.Calls, 1)))
}

func printOutcomes(w io.Writer, t stats.Traffic, baseTuner string) {
	fmt.Fprintf(w, "Fell back: %d (%s). Differed from NCCL's choice: %d (%s).\n",
		t.Fallbacks, shareOfCalls(t, t.Fallbacks), t.Differed, shareOfCalls(t, t.Differed))
	if switched := t.DecidedBy.Switch; switched > 0 {
		fmt.Fprintf(w, "Ran under a controller's rules or trials: %d (%s).\n", switched, shareOfCalls(t, switched))
	}
	if baseTuner != "" {
		fmt.Fprintf(w, "Went to the base tuner %s: %d (%s). Its own choices do not count as differing.\n",
			safetext.Printable(baseTuner), t.ToBaseTuner, shareOfCalls(t, t.ToBaseTuner))
	}
}

func printSizeCounts(w io.Writer, t stats.Traffic) {
	fmt.Fprintln(w, "COLLECTIVE\tFROM\tSIZES SEEN\tBYTES\tCALLS\tSHARE")
	for _, b := range t.Sizes {
		seen := config.FormatSize(b.Smallest)
		if b.Largest != b.Smallest {
			seen += " to " + config.FormatSize(b.Largest)
		}
		// While a job runs, a bucket can be read as holding more calls than the total.
		width := min(statsBarWidth, statsBarWidth*float64(b.Calls)/float64(max(t.Calls, 1)))
		bar := strings.Repeat("#", int(width))
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%d\t%6s %s\n",
			b.Collective, config.FormatSize(b.From), seen, b.Bytes, b.Calls, shareOfCalls(t, b.Calls), bar)
	}
}

func printRuleCounts(w io.Writer, policy *stats.Policy) {
	title := fmt.Sprintf("Rules from %s, fingerprint %s, fallback %s:",
		policy.Source, policy.Fingerprint, policy.Fallback)
	fmt.Fprintln(w, "\n"+safetext.Printable(title))
	if policy.OtherLibraries != nil {
		fmt.Fprintf(w, "They were measured under %s, but ran under %s, so measure them again.\n",
			safetext.Printable(origin.List(policy.OtherLibraries)), safetext.Printable(origin.List(policy.Libraries)))
	}
	fmt.Fprintln(w, "LINE\tHITS\tDIFFERED\tNOT OFFERED\tRULE")
	var neverHit []int
	for _, r := range policy.Rules {
		if r.Hits+r.PassedOver > 0 {
			fmt.Fprintf(w, "%d\t%d\t%d\t%d\t%s\n", r.Line, r.Hits, r.Differed, r.PassedOver, safetext.Printable(r.Rule))
		}
		if r.Hits == 0 {
			neverHit = append(neverHit, r.Line)
		}
	}
	if neverHit != nil {
		fmt.Fprintln(w, "Lines never hit:", plural.FirstFew(neverHit, statsShownLines, ", "))
	}
}
