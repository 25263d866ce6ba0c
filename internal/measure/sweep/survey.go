package sweep

import (
	"context"
	"errors"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// logInit makes NCCL print its channel counts to stdout, and nothing during a collective.
var logInit = []string{"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT", "NCCL_DEBUG_FILE="}

// survey makes one short launch with nothing forced, to see the cluster, or the groups that a split cuts it into.
func (s *sweep) survey(ctx context.Context, purpose, split string) error {
	o := order{phase: surveying, name: purpose, rules: []config.Rule{config.CatchAll()}, split: split}
	s.launchesLeft = 1
	return s.measure(ctx, o, o)
}

func (s *sweep) surveys() []*logged {
	return s.history.where(func(l *logged) bool { return l.phase == surveying && !l.failed() })
}

// latestSurvey returns the latest good survey that passes a test, or nil.
func (s *sweep) latestSurvey(test func(*logged) bool) *logged {
	for _, l := range slices.Backward(s.surveys()) {
		if test(l) {
			return l
		}
	}
	return nil
}

// surveyCluster learns what the search needs to know: how to cut the benchmarks' shapes, and how many channels their
// communicators have. Larger counts are then not tried.
func (s *sweep) surveyCluster(ctx context.Context) (err error) {
	shapes := s.shapes()
	switch {
	case shapes != nil:
		if err = s.findAllocation(ctx); err == nil {
			err = s.cutShapes(ctx, shapes)
		}
	case len(s.Channels) > 0:
		err = s.survey(ctx, "channel count", "")
	}
	if err != nil {
		return err
	}
	for _, b := range s.Benchmarks {
		if s.cuts.canMeasure(b) {
			s.warnOfChannels(b)
		}
	}
	return nil
}

// channelsOf returns how many channels the surveys saw in a benchmark's communicator.
func (s *sweep) channelsOf(b Benchmark) (channels sample.Channels) {
	for _, l := range s.surveys() {
		for _, run := range l.runs {
			if b.hasShape(l.shape()) {
				channels = channels.Min(run.Channels)
			}
		}
	}
	return channels
}

func (s *sweep) warnOfChannels(b Benchmark) {
	channels := s.channelsOf(b)
	for _, count := range s.Channels {
		switch {
		case channels == sample.Channels{}:
			s.warnf("%d channels were not tried%s, because NCCL did not log how many the communicator has",
				count, b.onShape())
		case int(count) > channels.Total:
			s.warnf("%d channels were not tried%s, because the communicator has only %d",
				count, b.onShape(), channels.Total)
		}
	}
}

// checkStoredResult makes sure that a result which rests on stored logs alone is about this cluster.
func (s *sweep) checkStoredResult(ctx context.Context) error {
	if s.hasCheckedCluster {
		return nil
	}
	err := s.survey(ctx, "same cluster", "")
	cause := err
	if failure, ok := errors.AsType[*baselineError](err); ok {
		cause = errors.New(failure.summary())
	} else if !errors.Is(err, errOutOfTime) {
		return err
	}
	s.warnf("this result is from the stored logs, and the cluster could not be checked to be the same: %s", cause)
	return nil
}
