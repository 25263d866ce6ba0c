package tune

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/steps"
	"gotuner/internal/rules/origin"
)

const (
	// observeCapacity holds the ops and asks of a dozen steps with 20,000 collectives in each.
	observeCapacity = 1 << 19
	// observeSteps is what a job that the user launches is asked for. Most show their step sooner.
	observeSteps = 300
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

// observe is the design that changes nothing.
func observe(ctx context.Context, e *tuning, options *Options) (seen *observation, err error) {
	err = e.Run(ctx, func(h []*launchResult) (_ *order, err error) {
		if seen, err = reviewObservation(h, options.MinGain); seen != nil || err != nil {
			return nil, err
		}
		t := task{phase: observing, plan: options.baselinePlan(), steps: observeSteps}
		t.plan.Capacity = observeCapacity
		t.hasEnough = hasObservedEnough(min(capturePatience, options.Timeout/2))
		return &order{Task: t, MayBeCutShort: true}, nil
	})
	if errors.Is(err, experiment.ErrOutOfTime) {
		return nil, outOfTime(observing)
	}
	return seen, err
}

// reviewObservation returns neither an observation nor an error if the job should be launched once more.
func reviewObservation(h history, minGain float64) (*observation, error) {
	if len(h) == 0 {
		return nil, nil
	}
	l := h[len(h)-1]
	// A job that fails by itself may lack ranks for that reason alone.
	if l.conflict != nil || l.shortfall != nil && !l.Ending.isFailure() {
		return nil, l.disagreement()
	}
	seen, err := newObservation(l, minGain)
	isTooShort := errors.Is(err, steps.ErrTooShort) && !errors.Is(err, steps.ErrReplayed)
	switch {
	case err == nil && l.shortfall == nil:
		l.leader, l.files = nil, nil // they take much memory
		return seen, nil
	case l.Ending.Kind == OutOfTime, l.Ending.Kind == Unknown && (!l.hasTraces || isTooShort):
		return nil, nil
	case len(h) >= maxObservations:
	// The last steps before a launch ends can cast doubt on a pattern that seemed sure.
	case l.Ending.isFailure() && l.hasTraces, l.Ending.Kind == Enough && isTooShort:
		return nil, nil
	}
	return nil, explainObservation(l, err)
}

// hasObservedEnough returns a test that remembers since when the job has been running, and when it last launched.
func hasObservedEnough(capturePatience time.Duration) func(*launchResult) (bool, float64) {
	var since, lastLaunch time.Time
	calls := -1
	return func(l *launchResult) (bool, float64) {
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

// lacksCandidatesFor reports whether a class was passed over, under a higher minimum gain, that matters under this one.
func (o *observation) lacksCandidatesFor(minGain float64) bool {
	return slices.ContainsFunc(o.Classes, func(c class) bool { return c.matters(minGain) && !c.wasConsidered() })
}

func (o *observation) candidates() (candidates []candidate) {
	for i, class := range o.Classes {
		for number := range class.Candidates {
			candidates = append(candidates, candidate{i, number + 1})
		}
	}
	return candidates
}

func (o *observation) choiceOf(c candidate) config.Choice {
	return choiceOf(o.Classes[c.class].Candidates[c.number-1])
}

func (o *observation) hasOnlyBroadcasts() bool {
	return !slices.ContainsFunc(o.Classes, func(c class) bool { return c.Collective != config.Broadcast })
}

func explainObservation(l *launchResult, err error) *problem {
	switch {
	case l.Ending.isFailure() && (l.hasTraces || l.Ending.Kind == Crashed):
		reason := fmt.Sprintf("The job fails with nothing changed %s", l.describeFailure())
		return &problem{reason: reason, nextStep: "Mend the job. Tuning needs NCCL 2.28 or later, and a shared folder."}
	case !l.hasTraces:
		reason := "No rank wrote a trace: the variables were not forwarded, NCCL did not find the plugin, " +
			"or the job uses no NCCL communicator of several ranks."
		return &problem{reason: reason, needsForwarding: true}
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

func newObservation(l *launchResult, minGain float64) (*observation, error) {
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
	seen.StepNanos = estimate.Median(nanos)
	seen.CollectiveShare = estimate.Median(shares)
	seen.Scatter = estimate.SuccessiveScatter(nanos)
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
