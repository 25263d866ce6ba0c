package sweep

import (
	"context"
	"errors"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// logInit makes NCCL print its channel counts to stdout, and nothing during a collective.
var logInit = []string{"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT", "NCCL_DEBUG_FILE="}

// survey makes one short launch with nothing forced, to see the cluster.
func (s *sweep) survey(ctx context.Context, purpose string) error {
	o := order{surveying, 0, purpose, []config.Rule{config.CatchAll()}}
	s.launchesLeft = 1
	return s.measure(ctx, o, o)
}

// countChannels learns how many channels the communicator has. Larger counts are then not tried.
func (s *sweep) countChannels(ctx context.Context) error {
	if len(s.Channels) == 0 {
		return nil
	}
	err := s.survey(ctx, "channel count")
	for _, l := range s.history.where(func(l *logged) bool { return l.phase == surveying && !l.failed() }) {
		for _, run := range l.runs {
			s.channels = s.channels.Min(run.Channels)
		}
	}
	if err != nil {
		return err
	}
	for _, count := range s.Channels {
		switch {
		case s.channels == sample.Channels{}:
			s.warnf("%d channels were not tried, because NCCL did not log how many the communicator has", count)
		case int(count) > s.channels.Total:
			s.warnf("%d channels were not tried, because the communicator has only %d", count, s.channels.Total)
		}
	}
	return nil
}

// checkStoredResult makes sure that a result which rests on stored logs alone is about this cluster.
func (s *sweep) checkStoredResult(ctx context.Context) error {
	if s.hasCheckedCluster {
		return nil
	}
	err := s.survey(ctx, "same cluster")
	cause := err
	if failure, ok := errors.AsType[*baselineError](err); ok {
		cause = errors.New(failure.summary())
	} else if !errors.Is(err, errOutOfTime) {
		return err
	}
	s.warnf("this result is from the stored logs, and the cluster could not be checked to be the same: %s", cause)
	return nil
}
