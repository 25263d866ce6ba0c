package tune

import (
	"fmt"
	"time"

	"gotuner/internal/measure/report"
)

// reportPause is the time between two versions of the report of a tuning that goes on.
const reportPause = 15 * time.Second

const caution = `The job will be stopped, and may be started several times, so keep its checkpoints and logs apart
from a real run's. Other algorithms round differently, and take GPU memory at their first use.
`

const cautionByHand = `A controller now waits in the background, and will try other rules in that launch.
Other algorithms round differently, and take GPU memory at their first use.
`

const cautionForRealRun = `This job will be tuned as it runs, and is never stopped.
Other algorithms round differently, and take GPU memory at their first use. One that fails takes the job with it.
`

func (p purpose) describe() string {
	text := "searching for faster rules"
	switch {
	case p.Phase == confirming:
		text = fmt.Sprintf("confirming rules against the baseline, in blocks that grow from %d steps", p.BlockSteps)
	case p.Refines:
		text += " among channel counts"
	}
	if p.Stage > 0 {
		text += ", on ranks that have other calls"
	}
	return text
}

func (s *session) describeObservation() *report.Tuning {
	result := describe(s.Options, s.current)
	result.Forecast = newStudy(s.Options, s.current).forecast(s.Options, s.current.history)
	return result
}

func (s *session) showObservation() {
	result := s.describeObservation()
	fmt.Fprintf(s.Progress, "  All ranks agree. %s\n  %s\n", report.StepSummary(result), report.ForecastText(result))
}

func (o *Options) showEnding(e entry) {
	switch {
	case e.Ending.isFailure() && e.Output != "":
		fmt.Fprintf(o.Progress, "  It FAILED: %s; see %s\n", e.Ending.Problem, e.Output)
	case e.Ending.isFailure():
		fmt.Fprintf(o.Progress, "  It FAILED: %s\n", e.Ending.Problem)
	case e.Ending.isByItself():
		fmt.Fprintln(o.Progress, "  Its workers ended by themselves.")
	}
}
