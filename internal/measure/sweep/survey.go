package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/sample"
)

// logInit makes NCCL print its channel counts to stdout, and nothing during a collective.
var logInit = []string{"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT", "NCCL_DEBUG_FILE="}

func surveyTreatment(split string) experiment.Treatment {
	treatment := treatmentOf([]config.Rule{config.CatchAll()}, split)
	treatment.Settings = append(treatment.Settings, logInit...)
	return treatment
}

// survey makes one short launch with nothing forced, to see the cluster, or the groups that a split cuts it into.
func survey(ctx context.Context, e *benchmarking, purpose, split string) error {
	o := order{Treatment: surveyTreatment(split), Task: task{phase: surveying, name: purpose, split: split}}
	return e.Try(ctx, *controlled(o, o, 1))
}

func (h history) surveys() history { return h.of(surveying).endedWell() }

// latestSurvey returns the latest good survey that passes a test, or nil.
func (h history) latestSurvey(test func(*launchLog) bool) *launchLog {
	for _, l := range slices.Backward(h.surveys()) {
		if test(l) {
			return l
		}
	}
	return nil
}

// surveyCluster learns what the search needs to know: how to cut the benchmarks' shapes, and how many channels their
// communicators have. Larger counts are then not tried.
func surveyCluster(ctx context.Context, e *benchmarking, options *Options) (cuts, error) {
	shapes := options.shapes()
	switch {
	case shapes != nil:
		allocation, err := findAllocation(ctx, e)
		if err != nil {
			return cuts{}, err
		}
		return cutShapes(ctx, e, allocation, shapes, options.RanksPerProcess())
	case len(options.Channels) > 0:
		return cuts{}, survey(ctx, e, "channel count", "")
	}
	return cuts{}, nil
}

// channelsOf returns how many channels the surveys saw in a benchmark's communicator.
func (h history) channelsOf(b Benchmark) (channels sample.Channels) {
	for _, l := range h.surveys() {
		for _, run := range l.runs {
			if b.hasShape(l.shape()) {
				channels = channels.Min(run.Channels)
			}
		}
	}
	return channels
}

func (s scope) channelWarnings(h history) (warnings []string) {
	for _, b := range s.Benchmarks {
		channels := h.channelsOf(b)
		cause := fmt.Sprint("the communicator has only ", channels.Total)
		if channels == (sample.Channels{}) {
			cause = "NCCL did not log how many the communicator has"
		}
		for _, count := range s.Channels {
			if s.canMeasure(b) && int(count) > channels.Total {
				warning := fmt.Sprintf("%d channels were not tried%s, because %s", count, b.onShape(), cause)
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// checkStoredResult makes sure that a result which rests on stored logs alone is about this cluster.
func checkStoredResult(ctx context.Context, e *benchmarking, notes *caveats) error {
	if history(e.History).hasSeenCluster() {
		return nil
	}
	err := survey(ctx, e, "same cluster", "")
	cause := err
	if failure, ok := errors.AsType[*experiment.BaselineError](err); ok {
		cause = errors.New(failure.Summary())
	} else if !errors.Is(err, experiment.ErrOutOfTime) {
		return err
	}
	notes.warnf("this result is from the stored logs, and the cluster could not be checked to be the same: %s", cause)
	return nil
}
