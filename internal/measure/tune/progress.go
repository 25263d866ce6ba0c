package tune

import (
	"fmt"
	"time"

	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/text/plural"
)

// progressPause is the least time between two lines about the same launch.
const progressPause = 5 * time.Second

const caution = `The job will be started and stopped several times, so keep its checkpoints and logs apart from a
real run's. Other algorithms round differently, and can take more GPU memory.
`

func (p purpose) describe() string {
	text := p.Phase.noun()
	if p.Refines {
		text += " among channel counts"
	}
	if p.Stage > 0 {
		text += ", on ranks that have other calls"
	}
	return text
}

func (o *Options) showObservation(s study, e *tuning) {
	fmt.Fprintf(o.Progress, "  All ranks agree. %s\n", report.StepSummary(describe(o, s.seen, nil)))
	left := s.confirmTime(e.History)
	if o.Given == nil {
		searchSteps := s.wantedSearchSteps(s.seen.candidates(), s.seen.Scatter)
		left += time.Duration(float64(searchSteps) * s.seen.StepNanos)
	}
	fmt.Fprintf(o.Progress, "  Their times vary by %.1f%%; about %s left.\n",
		100*s.seen.Scatter, e.Budget.Within(left).Round(time.Second))
}

// watcher returns the test of whether a running launch has enough steps. It also shows the progress.
func (o *Options) watcher(next order, allowed experiment.Allowance) func(*launchResult) bool {
	start := time.Now()
	var first, shown time.Time
	var firstProgress float64
	return func(l *launchResult) bool {
		enough, progress := next.Task.hasEnough(l)
		if first.IsZero() || l.steps == nil {
			first, shown, firstProgress = time.Now(), time.Now(), progress
		}
		if !enough && progress > firstProgress && time.Since(shown) >= max(progressPause, time.Since(first)/10) {
			shown = time.Now()
			left := time.Duration(float64(time.Since(first)) * (1 - progress) / (progress - firstProgress))
			left = min(left, allowed.Left-time.Since(start)) + allowed.Reserved
			fmt.Fprintf(o.Progress, "  %s, %.0f%%; about %s left\n",
				plural.Count(l.allSteps, "step"), 100*progress, left.Round(time.Second))
		}
		return enough || l.captures != nil
	}
}
