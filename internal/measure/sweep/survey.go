package sweep

import (
	"context"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// logInit makes NCCL print its channel counts to stdout, and nothing during a collective.
var logInit = []string{"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT", "NCCL_DEBUG_FILE="}

// countChannels asks NCCL how many channels the communicator has, in one short launch.
// It then leaves out the counts to try that are larger.
func (s *sweep) countChannels(ctx context.Context) error {
	if len(s.Channels) == 0 {
		return nil
	}
	l, err := s.measure(ctx, surveying, 0, "channel count", []config.Rule{config.CatchAll()})
	if err != nil {
		return err
	}
	if l.failure != nil {
		return l.baselineFails(s.Benchmarks[0])
	}
	for _, run := range l.runs {
		s.channels = s.channels.Min(run.Channels)
	}
	for _, count := range s.Channels {
		switch {
		case s.channels == sample.Channels{}:
			s.warnf("%d channels were not tried, because NCCL did not log how many the communicator has", count)
		case int(count) > s.channels.Total:
			s.warnf("%d channels were not tried, because the communicator has only %d", count, s.channels.Total)
		}
	}
	for _, p := range s.planners {
		p.keepWithin(s.channels)
	}
	return nil
}
