package relaunch

import (
	"cmp"
	"fmt"
	"slices"

	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/stats"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/lists"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/steps"
	"gotuner/internal/measure/tune"
	"gotuner/internal/text/plural"
)

// fewReductions, in each process, cannot be a job's work.
const fewReductions = 10

const useNCCL = "Let NCCL do the job's reductions, as --disable-custom-all-reduce does in vLLM and SGLang, " +
	"or name settings with --try."

// A traffic is what the first launch showed of the job.
type traffic struct {
	// shapes have the tuner's counts, if rules are to be tried.
	shapes []stats.Shape
	Nodes  int    `json:"nodes"`
	Ranks  int    `json:"ranks,omitempty"` // of the largest communicator
	GPUs   int    `json:"gpus"`
	Most   uint64 `json:"largest_bytes"` // of one call
	// Reductions counts those of each process, without tiny ones.
	Reductions uint64 `json:"reductions"`
	HasNVLS    bool   `json:"has_nvls,omitempty"`
	// MayTransfer says that it may have sends or all-to-all, which only a profiler sees.
	MayTransfer bool   `json:"may_transfer,omitempty"`
	Library     string `json:"library,omitempty"`
	BaseTuner   string `json:"base_tuner,omitempty"` // its name
	// IsExact says that the ranks ask for determinism, and in a survey that their sums must keep their order.
	IsExact bool `json:"is_exact,omitempty"`
	// Stopwatch is how the step is timed, without a metric.
	Stopwatch *tune.Stopwatch `json:"stopwatch,omitempty"`
}

// A survey is what all later launches and runs go by.
type survey struct {
	traffic
	Hosts []string `json:"hosts"`
	// Own has the job's values of the variables that may be tried.
	Own     map[string]string `json:"own"`
	Changes []change          `json:"changes"`
	Origins []string          `json:"origins,omitempty"` // as comments
}

// survey is the design that changes nothing.
func (s *launcher) survey(h []*launchResult) (*order, error) {
	m, again := &s.manifest, &order{Task: task{Phase: surveying}}
	switch {
	case m.Survey != nil:
		return nil, nil
	case len(h) == 0:
		return again, nil
	case h[len(h)-1].Failure != "":
		return nil, failsUnchanged(h[len(h)-1].Exit().Failure)
	case s.latest.ranks == nil && !m.ByName && tunerlib.IsPath(s.Plugin):
		fmt.Fprintln(s.Progress, "  No rank loaded the plugin. NCCL 2.27.3 takes no path, so it is tried by its name.")
		m.ByName = true
		return again, nil
	case s.latest.ranks == nil:
		return nil, s.notForwarded("No rank loaded the plugin: the variables were not forwarded, a script of the " +
			"job sets " + tunerlib.Key + " itself, NCCL did not find the library, or the job has no NCCL " +
			"communicator of several ranks.")
	}
	m.Survey = s.newSurvey(*s.latest)
	return nil, s.folder.Save()
}

func (o *Options) notForwarded(reason string) *estimate.Doubt {
	keys := []string{
		tunerlib.Key, settings.ConfigFile.Key, settings.Fallback.Key, settings.Fingerprint.Key, settings.StatsDir.Key,
		settings.Survey.Key,
	}
	if o.Metric == nil {
		keys = append(o.VariableKeys(), settings.Survey.Key)
	}
	for _, try := range o.Tries {
		keys = append(keys, try.Key)
	}
	return &estimate.Doubt{Reason: reason, NextStep: o.HowToForward(keys)}
}

func (o *Options) newSurvey(got reading) *survey {
	seen := &survey{traffic: got.traffic, Own: got.ranks[0].variables}
	seen.IsExact = o.IsExact(seen.IsExact)
	for _, r := range got.ranks {
		seen.Hosts = append(seen.Hosts, r.host)
	}
	seen.Hosts = lists.Distinct(seen.Hosts)
	for _, c := range findClasses(got.traffic.shapes) {
		if !seen.IsExact || !steps.Reduces(c.Collective) {
			seen.Changes = append(seen.Changes, c.changes()...)
		}
		measured := origin.Origin{
			Collective: c.Collective, Comm: c.Comm(), Library: seen.Library,
			BaseTuner: cmp.Or(seen.BaseTuner, origin.NoBaseTuner),
		}
		if !slices.Contains(seen.Origins, measured.Comment()) {
			seen.Origins = append(seen.Origins, measured.Comment())
		}
	}
	seen.Changes = append(seen.Changes, o.settingsFor(seen)...)
	if o.Given != nil {
		seen.Changes = []change{{Subject: "rules", Name: o.Given.Name, Rules: o.Given.Lines}}
	}
	return seen
}

// hardlyAsked returns "" unless rules can reach little of what such a job usually does.
func (t traffic) hardlyAsked() string {
	if t.Reductions >= fewReductions || t.Stopwatch != nil {
		return ""
	}
	return fmt.Sprintf("The tuner is hardly asked: it saw %s in each process. vLLM and SGLang have an allreduce of "+
		"their own, which no rule reaches.", plural.Count(t.Reductions, "reduction"))
}
