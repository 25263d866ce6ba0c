package tune

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
)

// recognizedSteps is how many steps like the observed ones show that a job is the same.
const recognizedSteps = 2

// recognizeJob watches a real run until its ranks have shown that they agree, and starts the tuning over unless it is
// the job that was observed.
func (s *launcher) recognizeJob(ctx context.Context) error {
	j, seen := s.running, s.manifest.Observation
	blank, err := s.readPlans(entry{purpose: purpose{Phase: observing}, Launch: j.launch})
	if err != nil {
		return err
	}
	j.book = s.newLogbook(blank)
	j.book.keepsTrials = true
	showsOwnStep := lookout{roughStep: seen.step()}.hasEnough(capturePatience)
	watching := &monitor{book: j.book, waiting: s.waiting()}
	watching.hasEnough = func(l *launchResult) bool { return seen.hasStepsOf(l) || showsOwnStep(l) }

	// A job can take long to load its checkpoint, and we would not end it anyway.
	watch := s.watchOf(watching, math.MaxInt64)
	watch.Timeout = math.MaxInt64
	ending := watching.complete(j.await(ctx, watch))
	if j.hasExited() {
		return errJobEnded
	}
	l, err := j.book.finish(ctx, ending, s.waiting(), true)
	switch {
	case err != nil:
		return err
	case l.disagreement() != nil:
		judgement := l.disagreement().judgement(s.Options)
		return fmt.Errorf("%s %s", judgement.Reason, judgement.NextStep)
	}
	if difference := seen.differenceFrom(l); difference != "" {
		fmt.Fprintf(s.Progress, "The job has %s than the one that was tuned, so the tuning starts over.\n", difference)
		s.manifest.startOver()
	}
	return nil
}

func (o *observation) hasStepsOf(l *launchResult) bool {
	return l.leader != nil && len(steps.TypicalNanos(o.Pattern.Cut(l.leader))) >= recognizedSteps
}

func (o *observation) differenceFrom(l *launchResult) string {
	if l.files == nil {
		return "other calls"
	}
	var now observation
	now.describeCluster(l.files)
	isMissing := func(c class) bool {
		hasShape := func(file *trace.File) bool { return targetOf(file, c.Collective) == c.Target }
		return !slices.ContainsFunc(l.files, hasShape)
	}
	switch {
	case now.Library != o.Library:
		return "another NCCL release"
	case now.GPU != o.GPU:
		return "another GPU"
	case now.BaseTuner != o.BaseTuner:
		return "another base tuner"
	case now.GPUs != o.GPUs && o.GPUs > 0, slices.ContainsFunc(o.Classes, isMissing):
		return "another shape"
	case !o.hasStepsOf(l):
		return "other calls"
	}
	return ""
}
