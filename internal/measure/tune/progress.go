package tune

import (
	"fmt"
	"time"

	"gotuner/internal/measure/report"
	"gotuner/internal/text/plural"
)

// progressPause is the least time between two lines about the same launch.
const progressPause = 5 * time.Second

const caution = `The job will be stopped, and may be started several times, so keep its checkpoints and logs apart
from a real run's. Other algorithms round differently, and take GPU memory at their first use.
`

const cautionForRealRun = `This job will be tuned as it runs, and is never stopped.
Other algorithms round differently, and take GPU memory at their first use. One that fails takes the job with it.
`

func (p purpose) describe() string {
	text := p.Phase.noun()
	if p.Refines {
		text += " among channel counts"
	}
	if p.BlockSteps > 0 {
		text += fmt.Sprintf(" in stretches of %d steps", p.BlockSteps)
	}
	if p.Stage > 0 {
		text += ", on ranks that have other calls"
	}
	return text
}

func (o *Options) showObservation(s study, h history) {
	result := describe(o, s.seen, nil)
	result.Forecast = s.forecast(o, h)
	fmt.Fprintf(o.Progress, "  All ranks agree. %s\n  %s\n", report.StepSummary(result), report.ForecastText(result))
}

// watcher returns the test of whether a running launch has enough steps. It also shows the progress.
func (o *Options) watcher(next order) func(*launchResult) bool {
	start, shown := time.Now(), time.Now()
	return func(l *launchResult) bool {
		enough := next.Task.hasEnough(l)
		if !enough && l.steps != nil && time.Since(shown) >= max(progressPause, time.Since(start)/2) {
			shown = time.Now()
			fmt.Fprintf(o.Progress, "  %s so far\n", plural.Count(l.ownSteps, "step"))
		}
		return enough || l.captures != nil
	}
}
