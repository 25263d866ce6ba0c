package sweep

import (
	"errors"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
)

// sweepAgain is the next step after a sweep that more launches could settle.
const sweepAgain = "Run the same command again to measure more, best within one allocation and at a quiet time."

// caveats are what the phases have to say beside their results.
type caveats struct {
	warnings     []string
	doubts       []optimize.Doubt
	isIncomplete bool
}

func (c *caveats) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(c.warnings, warning) {
			c.warnings = append(c.warnings, warning)
		}
	}
}

func (c *caveats) warnf(format string, args ...any) { c.warn(fmt.Sprintf(format, args...)) }

// doubtf gives a reason why a lack of rules for a target would be inconclusive.
func (c *caveats) doubtf(target sample.Target, format string, args ...any) {
	c.doubts = append(c.doubts, optimize.Doubt{
		Collective: target.Collective,
		Shape:      target.Comm(),
		Doubt:      estimate.Doubtf(sweepAgain, format, args...),
	})
}

// endPhase returns the errors that end the sweep. After the others it has a result, though an incomplete one.
func (c *caveats) endPhase(p phase, err error) error {
	var cause string
	failure, baselineFails := errors.AsType[*experiment.BaselineError](err)
	switch {
	case errors.Is(err, experiment.ErrOutOfTime):
		cause = fmt.Sprintf("the time budget cut the %s phase short", p)
	case baselineFails && p == verifying:
		cause = "the verification stopped, because " + failure.Summary()
	default:
		return err
	}
	c.isIncomplete = true
	c.warnf("%s; the same command goes on from here", cause)
	c.doubts = append(c.doubts, optimize.Doubt{
		Collective: config.AnyCollective,
		Doubt:      estimate.Doubtf(experiment.GoOn, "No rule was verified: %s.", cause),
	})
	return nil
}
