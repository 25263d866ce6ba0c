// Package metrics writes what a job's tuner did in Prometheus's text format. configs/alerts.yml depends on the names.
package metrics

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"gotuner/internal/control/desk"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/gputime"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

// These bound the series. What is beyond them is summed under the value other.
const (
	mostPolicies  = 8
	mostLibraries = 4
	mostShapes    = 32
	mostRules     = 100 // of all policies
	other         = "other"

	mostLabelRunes = 120
)

// A family makes the metrics of one run.
type family struct{ promauto.Factory }

func (f family) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return f.NewGaugeVec(prometheus.GaugeOpts{Name: "gotuner_" + name, Help: help}, labels)
}

func (f family) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return f.NewCounterVec(prometheus.CounterOpts{Name: "gotuner_" + name + "_total", Help: help}, labels)
}

// Write labels every series with a name for the run. The profile and the status may be nil.
func Write(w io.Writer, run string, counts *stats.Summary, profile *gputime.Summary, status *desk.Status) error {
	registry := prometheus.NewRegistry()
	f := family{promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"run": label(run)}, registry))}
	f.addPolicies(counts)
	f.addShapes(counts.Shapes)
	f.addRules(counts.Policies)
	f.addMeasuredShapes(counts)
	f.addTimes(profile, status)
	f.addStatus(status)
	f.gauge("skipped_files", "Files in the folder that could not be read.").WithLabelValues().
		Set(float64(len(counts.Skipped)))

	families, err := registry.Gather()
	for _, metrics := range families {
		if _, err := expfmt.MetricFamilyToText(w, metrics); err != nil {
			return err
		}
	}
	return err
}

// label returns text from a job's files as valid UTF-8 of a bounded length.
func label(text string) string {
	return fmt.Sprintf("%.*s", mostLabelRunes, safetext.Printable(strings.ToValidUTF8(text, "?")))
}

// A limit lets so many different values through, and gives the rest one name.
type limit struct {
	most int
	seen []string
}

func (l *limit) of(value string) string {
	if !slices.Contains(l.seen, value) {
		if len(l.seen) == l.most {
			return other
		}
		l.seen = append(l.seen, value)
	}
	return label(value)
}

func (f family) addPolicies(counts *stats.Summary) {
	communicators := f.gauge("communicators", "Communicators, once for each rank, by what they run under.",
		"fingerprint", "nccl_release")
	aged := f.gauge("other_release", "1 if the rules were measured under another release of NCCL than they run under.")
	rules := f.gauge("rules", "Rules that ask NCCL for something.")
	fingerprints, libraries := limit{most: mostPolicies}, limit{most: mostLibraries}
	aged.WithLabelValues().Set(0)
	current := counts.CurrentFiles()
	for _, file := range current {
		library := libraries.of(cmp.Or(file.Library, "unknown"))
		communicators.WithLabelValues(fingerprints.of(file.Fingerprint), library).Inc()
		if origin.OtherLibraries(file.MeasuredUnder, file.Library) != nil {
			aged.WithLabelValues().Set(1)
		}
	}
	for _, policy := range counts.Policies {
		if slices.ContainsFunc(current, func(file stats.File) bool { return file.Fingerprint == policy.Fingerprint }) {
			rules.WithLabelValues().Set(float64(policy.CountRules()))
			break
		}
	}
}

// addMeasuredShapes has a series for each shape that the job has, or that its rules were measured for.
func (f family) addMeasuredShapes(counts *stats.Summary) {
	has := f.gauge("job_shape", "1 for each shape of communicator that the job has.", "nodes", "ranks")
	measured := f.gauge("measured_shape", "1 for each shape that the job's rules were measured for.", "nodes", "ranks")
	ofJob, ofRules := map[match.Comm]bool{}, map[match.Comm]bool{}
	note := func(gauge *prometheus.GaugeVec, noted map[match.Comm]bool, shape match.Comm) {
		if len(noted) < mostShapes && !noted[shape] {
			noted[shape] = true
			gauge.WithLabelValues(strconv.Itoa(shape.Nodes), strconv.Itoa(shape.Ranks)).Set(1)
		}
	}
	current := counts.CurrentFiles()
	for _, file := range current {
		note(has, ofJob, match.Comm{Nodes: file.Nodes, Ranks: file.Ranks})
	}
	// A fleet's file can name more shapes than there is room for, so those of the job come first.
	for _, isOfJob := range []bool{true, false} {
		for _, file := range current {
			for _, shape := range file.MeasuredFor {
				if ofJob[shape] == isOfJob {
					note(measured, ofRules, shape)
				}
			}
		}
	}
}

func (f family) addShapes(shapes []stats.Shape) {
	calls := f.counter("calls", "Calls to the tuner, by the communicator's shape and by who decided them.",
		"nodes", "ranks", "decided_by")
	differed := f.counter("differed_calls", "Calls that did not get NCCL's own choice.", "nodes", "ranks")
	registered := f.counter("registered_calls", "Calls on registered buffers, as those in CUDA graphs are.")
	for i, shape := range shapes {
		nodes, ranks := strconv.Itoa(shape.Nodes), strconv.Itoa(shape.Ranks)
		if i >= mostShapes {
			nodes, ranks = other, other
		}
		by := shape.DecidedBy
		for decider, count := range map[string]uint64{
			"rule": by.Rule, "fallback": by.Fallback, "base_tuner": by.BaseTuner, "nccl": by.NCCL,
			"switch": by.Switch,
		} {
			calls.WithLabelValues(nodes, ranks, decider).Add(float64(count))
		}
		differed.WithLabelValues(nodes, ranks).Add(float64(shape.Differed))
		registered.WithLabelValues().Add(float64(shape.Registered))
	}
}

func (f family) addRules(policies []*stats.Policy) {
	labels := []string{"fingerprint", "line", "rule"}
	hits := f.counter("rule_hits", "Calls that a rule decided.", labels...)
	passedOver := f.counter("rule_passed_over", "Calls for which NCCL did not offer a matching rule's cell.", labels...)
	room := mostRules
	for _, policy := range policies {
		// In a fleet's file, few rules are for this job.
		isIdle := func(rule stats.RuleCounts) int { return 1 - int(min(1, rule.Hits+rule.PassedOver)) }
		usedFirst := func(a, b stats.RuleCounts) int { return isIdle(a) - isIdle(b) }
		for _, rule := range slices.SortedStableFunc(slices.Values(policy.Rules), usedFirst) {
			values := []string{other, other, other}
			if room--; room >= 0 {
				values = []string{label(policy.Fingerprint), strconv.Itoa(rule.Line), label(rule.Rule)}
			}
			hits.WithLabelValues(values...).Add(float64(rule.Hits))
			passedOver.WithLabelValues(values...).Add(float64(rule.PassedOver))
		}
	}
}

// addTimes takes the last job that has a step, as a folder may also hold those of earlier starts.
func (f family) addTimes(profile *gputime.Summary, status *desk.Status) {
	var seconds float64
	var slow *desk.SlowRank
	for _, job := range cmp.Or(profile, &gputime.Summary{}).Jobs {
		if slow = job.SlowRank; job.Step != nil && !job.Step.IsBlock {
			seconds = float64(job.Step.MedianNanos) / 1e9
		}
	}
	if status != nil {
		seconds, slow = cmp.Or(seconds, status.StepSeconds), cmp.Or(slow, status.SlowRank)
	}

	if seconds > 0 {
		f.gauge("step_seconds", "The job's typical step, on the GPU's clock.").WithLabelValues().Set(seconds)
	}
	if slow != nil {
		f.gauge("slow_rank_cost_ratio", "The share of the job's time in which the other ranks wait for one.",
			"rank", "host").WithLabelValues(strconv.Itoa(slow.Rank), label(slow.Host)).Set(slow.Cost)
	}
}

func (f family) addStatus(status *desk.Status) {
	if status == nil {
		return
	}
	phases := f.gauge("phase", "1 for the controller's phase, and 0 for the others.", "phase")
	for _, phase := range desk.Phases {
		phases.WithLabelValues(string(phase)).Set(0)
	}
	phases.WithLabelValues(label(string(status.Phase))).Set(1)
	f.gauge("rules_in_force", "Rules that ask NCCL for something, among those that the job runs under now.",
		"fingerprint", "name").WithLabelValues(label(status.InForce.Fingerprint), label(status.InForce.Name)).
		Set(float64(status.InForce.Count))

	set := func(name, help string, value *float64) {
		if value != nil {
			f.gauge(name, help).WithLabelValues().Set(*value)
		}
	}
	set("gain_ratio", "The share of the baseline's time that the tuning's rules save.", status.Gain)
	set("gain_margin_ratio", "The margin of that gain, at 95% confidence.", status.Margin)
	set("lost_seconds", "The time that trials have lost against the baseline.", &status.LostSeconds)
	set("saved_seconds", "About how much time the proven rules have saved.", &status.SavedSeconds)
}
