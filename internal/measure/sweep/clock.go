package sweep

import "time"

// A clock tracks the time budget, and how long launches take.
type clock struct {
	budget   time.Duration
	deadline time.Time // zero without a budget
	total    time.Duration
	launches int
}

func (c *clock) add(launch time.Duration) { c.total, c.launches = c.total+launch, c.launches+1 }

func (c *clock) estimate(launches int) time.Duration {
	return c.total * time.Duration(launches) / time.Duration(max(c.launches, 1))
}

// hasTime reports whether a launch fits before some reserved ones, which may claim at most half the budget.
func (c *clock) hasTime(reserved int) bool {
	return c.deadline.IsZero() || c.estimate(1)+min(c.estimate(reserved), c.budget/2) < time.Until(c.deadline)
}

// left estimates the time for the remaining launches, within the budget.
func (c *clock) left(launches int) time.Duration {
	left := c.estimate(launches)
	if !c.deadline.IsZero() {
		left = max(0, min(left, time.Until(c.deadline)))
	}
	return left.Round(time.Second)
}
