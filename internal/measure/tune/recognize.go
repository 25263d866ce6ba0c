package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
)

const (
	// recognizedSteps is how many steps like the observed ones show that a job is the same.
	recognizedSteps = 2
	// leastKnownTraffic is the share of their bytes that the observation must know.
	leastKnownTraffic = 0.8
	// maxObservations is how many launches may fail to show a step.
	maxObservations = 2
)

// workers are a generation whose job is known.
type workers struct {
	launch int
	output string
	leader *steps.Process
	// ending has a kind if they ended while they were observed.
	ending Ending
}

// identify watches the next generation of workers until it shows a job that the folder knows, or else a step of its
// own. The present tuning is then that job's.
func (s *session) identify(ctx context.Context) error {
	sought := watchGoal{roughStep: s.StepTime, leastTime: s.manifest.timeToWatch()}
	known := slices.DeleteFunc(s.manifest.tuningsFor(s.Options), func(t *tuning) bool { return t == s.outgrown })
	s.outgrown = nil
	for _, t := range known {
		sought.outlastsStop = sought.outlastsStop || s.KeepsRunning && t.hasProvenRules()
		// A part of a known step must not be taken for the step of another job.
		sought.leastTime = max(sought.leastTime, 2*(recognizedSteps+1)*time.Duration(t.Observation.StepNanos))
	}
	sought.isEnough = func(got observedCalls) bool { return findTuning(known, got) != nil }

	for {
		if err := s.ensureJob(ctx); err != nil {
			return err
		}
		j := s.job
		// Workers that have ended may have been the job's last, so a restart counts only once it is seen.
		isRestart := j.isUsed && s.control.Workers() == nil
		sought.onWorkers = sync.OnceValue(func() error { return s.beginGeneration(j, isRestart) })
		if !isRestart {
			if err := sought.onWorkers(); err != nil {
				return err
			}
		}
		budget := s.budget.Within(math.MaxInt64)
		if s.KeepsRunning {
			budget = math.MaxInt64 // a stored result is due whatever time is left
		}
		got, err := s.observe(ctx, sought, budget)
		if err != nil {
			return err
		}
		if s.KeepsRunning && s.job.Running.Err() != nil {
			return errJobEnded
		}

		err = s.adopt(j.launch, sought, known, got)
		stop, isProblem := errors.AsType[*problem](err)
		if !isProblem || !s.mayObserveAgain(stop, got) {
			return err
		}
		s.releaseWorkers()
	}
}

// ensureJob starts one, unless one is running.
func (s *session) ensureJob(ctx context.Context) error {
	if s.job != nil {
		return nil
	}
	if s.budget.Within(math.MaxInt64) == 0 && !s.KeepsRunning {
		return outOfTime(cmp.Or(s.wanted.Task.Phase, observing))
	}
	j, err := s.nextJob(ctx)
	if err == nil {
		s.watch(j)
	}
	return err
}

// beginGeneration gives a job's workers their number, and tells the user of them.
func (s *session) beginGeneration(j *job, isRestart bool) (err error) {
	if isRestart || j.launch == 0 {
		if j.launch, err = s.countLaunch(); err != nil {
			return err
		}
	}
	j.isUsed = true
	switch {
	case s.isStopped():
		fmt.Fprintln(s.Progress, "Watching the job to find its stored result.")
	case s.current == nil:
		fmt.Fprintf(s.Progress, "Launch %d: watching the job to find its step. Nothing is changed yet.\n", j.launch)
	default:
		fmt.Fprintf(s.Progress, "Launch %d: checking that the job is the one that was observed.\n", j.launch)
	}
	return nil
}

// mayObserveAgain reports whether the next generation could show the step that one has not.
func (s *session) mayObserveAgain(stop *problem, got observedCalls) bool {
	if s.job != nil && s.job.Running.Err() == nil {
		return got.ending.hasLostWorkers() // it was a health check, say, or the launcher restarts its workers
	}
	s.manifest.Misses++
	s.job = nil
	return stop.mayBeChance && got.ending.Kind != Finished && s.manifest.Misses < maxObservations
}

// adopt makes the tuning of the job that was sighted the present one, and begins it if need be.
func (s *session) adopt(number int, sought watchGoal, known []*tuning, got observedCalls) error {
	w := &workers{launch: number, output: got.output}
	hasEnded := got.ending.hasLostWorkers()
	s.showEnding(entry{Ending: got.ending, Output: got.output})

	t := findTuning(known, got)
	if t == nil || got.shortfall != nil {
		seen, err := sought.review(got, s.MinGain)
		if err != nil {
			return err
		}
		if err := s.beginTuning(seen, w, got); err != nil {
			return err
		}
	} else if err := s.resume(t); err != nil {
		return err
	} else if hasEnded && !s.KeepsRunning {
		w.ending, hasEnded = got.ending, false
	}

	w.leader, s.workers, s.manifest.Misses = findLeader(got.ranks), w, 0
	if awaited := s.manifest.Awaited; awaited != nil {
		awaited.WasSeen = true
	}
	if hasEnded {
		s.loseWorkers()
	}
	return s.save()
}

func (s *session) beginTuning(seen *observation, w *workers, got observedCalls) error {
	if all := s.manifest.Tunings; len(all) > 0 {
		last := all[len(all)-1]
		difference := cmp.Or(last.Request.differenceFrom(s.Options), last.Observation.differenceFrom(got))
		fmt.Fprintf(s.Progress,
			"The job differs from the last one that was tuned here, by %s. So it gets a tuning of its own.\n",
			cmp.Or(difference, "its options"))
	}
	if s.KeepsRunning && s.Given == nil && seen.needsConnections(nil) {
		seen.withholdUnconnected()
	}
	if seen.IsExact && s.Given != nil && s.Given.changesSums(s.Baseline, seen) {
		return &problem{
			reason:   "The given rules change the order of the job's sums, which must stay exact.",
			nextStep: "Give --exact=false to measure them all the same.",
		}
	}
	s.current = s.manifest.addTuning(s.Options, seen)
	s.isObservationNew = true

	l := s.current.addSegment(entry{purpose: purpose{Phase: observing}, Ending: got.ending}, w)
	l.AllSteps, l.OwnSteps = seen.Steps, seen.Steps
	return s.store(l)
}

// findTuning returns the latest that is of the job, or nil.
func findTuning(known []*tuning, got observedCalls) *tuning {
	for _, t := range slices.Backward(known) {
		if got.process != nil && t.Observation.differenceFrom(got) == "" {
			return t
		}
	}
	return nil
}

func (o *observation) differenceFrom(got observedCalls) string {
	var now observation
	now.describeCluster(got.ranks)
	isMissing := func(c class) bool {
		hasShape := func(file *trace.File) bool { return targetOf(file, c.Collective) == c.Target }
		return !slices.ContainsFunc(got.ranks, hasShape)
	}
	switch {
	case now.Library != o.Library && o.Library != "":
		return "another NCCL release"
	case now.GPU != o.GPU && o.GPU != "":
		return "another GPU"
	case got.isExact != o.IsExact:
		return "whether its sums must stay exact"
	case now.BaseTuner != o.BaseTuner:
		return "another base tuner"
	case now.GPUs != o.GPUs && o.GPUs > 0, slices.ContainsFunc(o.Classes, isMissing):
		return "another shape"
	case !o.hasStepsOf(got.process):
		return "other calls"
	}
	return ""
}

func (o *observation) hasStepsOf(p *steps.Process) bool {
	var typical int
	var bytes, unknownBytes float64
	for _, step := range o.Pattern.Cut(p) {
		if !step.Typical {
			continue
		}
		typical++
		for _, comm := range p.Comms {
			for _, op := range opsOf(step, comm) {
				bytes += float64(op.Bytes)
			}
		}
		_, unknown := o.sortCalls(step, p)
		for _, found := range unknown {
			unknownBytes += found.Bytes
		}
	}
	return typical >= recognizedSteps && unknownBytes <= (1-leastKnownTraffic)*bytes
}
