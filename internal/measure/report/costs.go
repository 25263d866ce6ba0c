package report

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"gotuner/internal/text/plural"
)

// A Forecast is what a tuning will take after its observation. Each pair is the least and the most that are likely,
// if there are rules to confirm.
type Forecast struct {
	// AffectedShare is the part of a step in which calls run that rules could change.
	AffectedShare float64    `json:"affected_share"`
	Steps         [2]int     `json:"steps"`
	Seconds       [2]float64 `json:"seconds"`
	GPUHours      [2]float64 `json:"gpu_hours"`
	// StepsWithoutGain is for a search that plainly finds none. It is 0 for given rules.
	StepsWithoutGain int `json:"steps_without_gain,omitempty"`
	// Launches takes the place of the share and the steps, where whole launches are compared.
	Launches []int `json:"launches,omitempty"`
}

// ForecastText says what there is to gain, and at what cost.
func ForecastText(result *Tuning) string {
	f := result.Forecast
	cost := fmt.Sprintf("%s to %s, or %s to %s GPU-hours", duration(f.Seconds[0]), duration(f.Seconds[1]),
		rounded(f.GPUHours[0], 2), rounded(f.GPUHours[1], 2))
	if f.Launches != nil {
		return fmt.Sprintf("With %s to try, expect %d to %d more launches: %s.",
			plural.Count(len(result.Whole.Changes), "change"), f.Launches[0], f.Launches[1], cost)
	}
	text := fmt.Sprintf("Rules could affect %.0f%% of a %s. ", 100*f.AffectedShare, result.Unit())
	text += fmt.Sprintf("Expect %d to %d more %ss: %s.", f.Steps[0], f.Steps[1], result.Unit(), cost)
	if f.StepsWithoutGain > 0 {
		text += fmt.Sprintf(" If nothing gains, it may stop after about %d %ss.", f.StepsWithoutGain, result.Unit())
	}
	return text
}

func costOfTrials(result *Tuning) string {
	switch lost := *result.LostSeconds; {
	case lost == 0:
		return "The trials lost no time against the baseline."
	case result.RepaidAfterSeconds == nil:
		return fmt.Sprintf("The trials lost about %s against the baseline.", duration(lost))
	default:
		return fmt.Sprintf("The trials lost about %s against the baseline, which the gain repays in %s.",
			duration(lost), duration(*result.RepaidAfterSeconds))
	}
}

// A timeUnit is a name, and its length in seconds.
type timeUnit struct {
	name    string
	seconds float64
}

// unitFor returns the largest unit of which a time has at least one, or two for those that are no powers of ten.
func unitFor(seconds float64) timeUnit {
	switch {
	case seconds >= 2*time.Hour.Seconds():
		return timeUnit{"h", time.Hour.Seconds()}
	case seconds >= 2*time.Minute.Seconds():
		return timeUnit{"min", time.Minute.Seconds()}
	case seconds >= 1:
		return timeUnit{"s", 1}
	}
	return timeUnit{"ms", time.Millisecond.Seconds()}
}

func duration(seconds float64) string {
	unit := unitFor(seconds)
	return rounded(seconds/unit.seconds, 3) + " " + unit.name
}

// rounded keeps so many digits, and all before the point. It never has an exponent.
func rounded(value float64, digits int) string {
	if value == 0 {
		return "0"
	}
	scale := math.Pow10(max(0, digits-1-int(math.Floor(math.Log10(math.Abs(value))))))
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}
