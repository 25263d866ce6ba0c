package sweep

import (
	"context"
	"fmt"

	"gotuner/internal/measure/sample"
)

// search takes the benchmarks in turn, a round each, so that a budget is shared among them.
// It returns its samples even with an error.
func (s *sweep) search(ctx context.Context) (*sample.Set, error) {
	samples := &sample.Set{}
	for running := true; running; {
		running = false
		for benchmark, p := range s.planners {
			for _, l := range p.nextRound() {
				running = true
				if err := s.runLineup(ctx, benchmark, l, samples); err != nil {
					return samples, err
				}
			}
		}
	}
	return samples, nil
}

func (s *sweep) runLineup(ctx context.Context, benchmark int, l lineup, samples *sample.Set) error {
	p := s.planners[benchmark]
	p.launches++
	launch, err := s.measure(ctx, searching, benchmark, l.name, p.benchmark.rulesFor(l.candidates))
	if err != nil {
		return err
	}
	for _, run := range launch.runs {
		p.record(run)
		samples.Add(run)
	}
	if launch.failure == nil {
		s.failuresInARow = 0
		return nil
	}
	s.failuresInARow++

	cause := fmt.Sprintf("%s; see %s", launch.failure, launch.path)
	switch {
	case l.isBaseline() && launch.hasWrongValues():
		return launch.explain("WRONG VALUES with nothing forced, so the cluster is at fault")
	case l.isBaseline() && (p.launches == 1 || s.failuresInARow > 1):
		return launch.baselineFails(p.benchmark)
	case l.only != nil:
		p.dropped[*l.only] = true
		s.warnf("dropped %s for %s: %s", l.name, p.benchmark, cause)
	default:
		s.warnf("a launch of the %s for %s failed: %s", l.name, p.benchmark, cause)
	}
	if launch.hasWrongValues() {
		return nil
	}
	// If the baseline fails too, it is the cluster, and dropping every candidate would pass for a result.
	return s.runLineup(ctx, benchmark, p.baselineLineup(), samples)
}
