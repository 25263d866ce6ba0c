package tune

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/launch"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/steps"
	"gotuner/internal/rules/origin"
)

const (
	// observeCapacity holds the ops and asks of a dozen steps with 20,000 collectives in each.
	observeCapacity = 1 << 19
	// startPatience is how long a job may show no steady step, or only broadcasts, before we believe that. Its start
	// can look like either while it loads and distributes a model.
	startPatience = 2 * time.Minute
	// capturePatience is how long a job that has captured collectives may launch none before we take it to replay them.
	capturePatience = 30 * time.Second
	// manyGroups is how far a communicator gets before the process that should be timed is taken for missing.
	manyGroups = 1000
	// maxObservations is how often the observation is tried.
	maxObservations = 2
)

// An observation is what the first phase learnt. Later launches and runs all go by the same one.
type observation struct {
	Pattern   steps.Pattern `json:"pattern"`
	Hosts     []string      `json:"hosts"`
	Steps     int           `json:"steps"`
	StepNanos float64       `json:"step_ns"`
	Scatter   float64       `json:"scatter"`
	// CollectiveShare is the part of a step in which some collective runs.
	CollectiveShare float64 `json:"collective_share"`
	// RecordsPerStep and RecordsAtStart say how much room the busiest communicator's trace needs.
	RecordsPerStep float64 `json:"records_per_step"`
	RecordsAtStart int     `json:"records_at_start"`
	HasEstimates   bool    `json:"has_estimates,omitempty"`
	Classes        []class `json:"classes"`
	// CapturedCalls are in CUDA graphs, and in no class.
	CapturedCalls uint64 `json:"captured_calls,omitempty"`

	// These are as in trace.Description.
	GPU       string `json:"gpu,omitempty"`
	Library   string `json:"library,omitempty"`
	BaseTuner string `json:"base_tuner,omitempty"`
}

// observe sets the manifest's observation if the latest launch gives one. Otherwise it returns what to do.
func (t *tuner) observe() (*order, *problem) {
	next := &order{phase: observing, plan: t.baselinePlan()}
	next.plan.Capacity = observeCapacity
	next.hasEnough = hasObservedEnough(min(capturePatience, t.Timeout/2))
	if t.launches == nil && t.cutShort[observing] {
		return nil, outOfTime(observing)
	}
	if len(t.launches) == 0 {
		return next, nil
	}
	l := t.launches[len(t.launches)-1]
	// A job that fails by itself may lack ranks for that reason alone.
	if l.conflict != nil || l.shortfall != nil && !l.Ending.isFailure() {
		return nil, t.withForwardingAdvice(l.disagreement())
	}
	seen, err := newObservation(l, t.MinGain)
	isTooShort := errors.Is(err, steps.ErrTooShort) && !errors.Is(err, steps.ErrReplayed)
	switch {
	case err == nil && l.shortfall == nil:
		t.manifest.Observation = seen
		l.leader, l.files = nil, nil
		t.showObservation(seen)
		return nil, nil
	case t.cutShort[observing]:
		return nil, outOfTime(observing)
	case l.Ending.Kind == Unknown && (!l.hasTraces || isTooShort):
		return next, nil
	case len(t.launches) >= maxObservations:
	// The last steps before a launch ends can cast doubt on a pattern that seemed sure.
	case l.Ending.isFailure() && l.hasTraces, l.Ending.Kind == Enough && isTooShort:
		return next, nil
	}
	return nil, t.explainObservation(l, err)
}

// hasObservedEnough returns a test that remembers since when the job has been running, and when it last launched.
func hasObservedEnough(capturePatience time.Duration) func(*launched) (bool, float64) {
	var since, lastLaunch time.Time
	calls := -1
	return func(l *launched) (bool, float64) {
		if since.IsZero() {
			since = time.Now()
		}
		if now := countCalls(l.leader); now != calls {
			calls, lastLaunch = now, time.Now()
		}
		isFarOn := slices.ContainsFunc(l.files, func(file *trace.File) bool { return file.LaunchedGroups > manyGroups })
		hasLeader := slices.ContainsFunc(l.files, func(file *trace.File) bool { return file.Leads })
		if l.isFull || isFarOn && !hasLeader {
			return true, 1
		}
		seen, err := newObservation(l, 0)
		switch {
		case errors.Is(err, steps.ErrTooShort):
			return errors.Is(err, steps.ErrReplayed) && time.Since(lastLaunch) > capturePatience, 0
		case errors.Is(err, steps.ErrNoSteadyStep), err == nil && seen.hasOnlyBroadcasts():
			return time.Since(since) > startPatience, 0
		}
		return true, 0
	}
}

func (o *observation) stepMillis() float64 { return o.StepNanos / float64(o.Pattern.JobSteps()) / 1e6 }

func (o *observation) hasOnlyBroadcasts() bool {
	return !slices.ContainsFunc(o.Classes, func(c class) bool { return c.Collective != config.Broadcast })
}

func (t *tuner) explainObservation(l *launched, err error) *problem {
	switch {
	case l.Ending.isFailure() && (l.hasTraces || l.Ending.Kind == Crashed):
		reason := fmt.Sprintf("The job fails with nothing changed (%s); see %s.%s",
			l.Ending.Problem, l.outputPath, l.Ending.quoteTail())
		return &problem{reason: reason, nextStep: "Mend the job. Tuning needs NCCL 2.28 or later, and a shared folder."}
	case !l.hasTraces:
		reason := "No rank wrote a trace: the variables were not forwarded, NCCL did not find the plugin, " +
			"or the job uses no NCCL communicator of several ranks."
		return t.withForwardingAdvice(&problem{reason: reason, nextStep: forwardAndShare})
	case errors.Is(err, steps.ErrReplayed):
		return &problem{reason: sentence(err), nextStep: "Tune it with graphs turned off, or use gotuner sweep."}
	case errors.Is(err, steps.ErrTooShort):
		return &problem{reason: sentence(err), nextStep: "Let the job run for more steps; a few hundred are best."}
	}
	return &problem{reason: sentence(err), nextStep: "Use gotuner sweep --workload, which needs no steps."}
}

func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

func (t *tuner) withForwardingAdvice(p *problem) *problem {
	kind := launch.Recognize(t.Command).Kind
	if p.nextStep != forwardAndShare || kind == launch.Unknown {
		return p
	}
	advised := *p
	advised.nextStep += " To forward them: " + kind.HowToForward(t.variableKeys())
	return &advised
}

func newObservation(l *launched, minGain float64) (*observation, error) {
	leader, files := l.leader, l.files
	if leader == nil {
		return nil, steps.ErrTooShort
	}
	pattern, err := steps.FindPattern(leader)
	if err != nil {
		return nil, err
	}
	cut := wholeSteps(pattern, leader)
	typical := slices.DeleteFunc(slices.Clone(cut), func(step steps.Step) bool { return !step.Typical })
	if len(typical) == 0 {
		return nil, steps.ErrTooShort
	}

	seen := &observation{Pattern: pattern, Steps: len(cut)}
	seen.describeCluster(files)
	seen.CapturedCalls, _ = leader.Captured()
	var nanos, shares []float64
	for _, step := range typical {
		nanos = append(nanos, float64(step.Nanos))
		shares = append(shares, float64(step.CollectiveNanos)/float64(step.Nanos))
	}
	seen.StepNanos = sample.Median(nanos)
	seen.CollectiveShare = sample.Median(shares)
	seen.Scatter = sample.SuccessiveScatter(nanos)
	seen.measureRecords(leader, cut)
	seen.HasEstimates = slices.ContainsFunc(files, func(file *trace.File) bool { return file.UnlaunchedGroups > 0 })
	seen.Classes = findClasses(leader, typical, seen.StepNanos)
	for i := range seen.Classes {
		if seen.Classes[i].matters(minGain) {
			seen.Classes[i].chooseCandidates(files, seen.BaseTuner != "")
		}
	}
	return seen, nil
}

func (o *observation) describeCluster(files []*trace.File) {
	var models []string
	for _, file := range files {
		o.Hosts = append(o.Hosts, file.Host)
		if file.GPU != "" {
			models = append(models, file.GPU)
		}
	}
	o.Hosts = slices.Compact(slices.Sorted(slices.Values(o.Hosts)))
	o.GPU, o.Library, o.BaseTuner = origin.JoinGPUs(models), files[0].Library, files[0].BaseTuner
}

func (o *observation) measureRecords(leader *steps.Process, cut []steps.Step) {
	for _, comm := range leader.Comms {
		atStart := 0
		for _, op := range comm.Ops {
			if op.Group < cut[0].FirstGroup {
				atStart += 2 // an op and its ask
			}
		}
		later := max(0, len(comm.Ops)+len(comm.Transfers)+len(comm.Asks)-atStart)
		o.RecordsAtStart = max(o.RecordsAtStart, atStart)
		o.RecordsPerStep = max(o.RecordsPerStep, float64(later)/float64(len(cut)))
	}
}
