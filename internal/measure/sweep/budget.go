package sweep

import (
	"math"
	"time"
)

// Under a budget, a launch counts as hung once it has taken both hangFactor times the slowest good launch, and
// 1/hangShare of the time that was left. Otherwise one hang could take all the time that the rules need.
const (
	hangFactor = 5
	hangShare  = 8
)

// A budget knows how long launches take, and how many more fit into the time that the user allows.
type budget struct {
	now      func() time.Time
	allowed  time.Duration // 0 for no limit
	deadline time.Time
	reserved int // launches that the current phase must leave time for

	// These describe the launches that ended well.
	launches            int
	launchTime, slowest time.Duration
	sawFailure          bool
}

func newBudget(allowed time.Duration, now func() time.Time) *budget {
	return &budget{now: now, allowed: allowed, deadline: now().Add(allowed)}
}

func (b *budget) learnFrom(l *logged) {
	b.sawFailure = b.sawFailure || l.failed()
	if took := l.Took(); took > 0 && !l.failed() {
		b.launches++
		b.launchTime += took
		b.slowest = max(b.slowest, took)
	}
}

func (b *budget) estimate(launches int) time.Duration {
	return b.launchTime * time.Duration(launches) / time.Duration(max(b.launches, 1))
}

// left returns the time that the current phase still has. The reserved launches may claim at most half the budget.
func (b *budget) left() time.Duration {
	if b.allowed == 0 {
		return math.MaxInt64
	}
	return b.deadline.Sub(b.now()) - min(b.estimate(b.reserved), b.allowed/2)
}

func (b *budget) hasTime() bool { return b.estimate(1) < b.left() }

// patience returns how long the next launch may run.
func (b *budget) patience(timeout time.Duration) time.Duration {
	left := b.left()
	switch {
	case b.launches > 0:
		return min(timeout, left, max(hangFactor*b.slowest, left/hangShare))
	// Nothing shows yet how long a launch takes, so the first gets half of the time and its retry the rest.
	case !b.sawFailure:
		return min(timeout, left/2)
	}
	return min(timeout, left)
}

// timeFor estimates how long some launches will take, within the budget.
func (b *budget) timeFor(launches int) time.Duration {
	needed := b.estimate(launches)
	if b.allowed > 0 {
		needed = max(0, min(needed, b.deadline.Sub(b.now())))
	}
	return needed.Round(time.Second)
}
