package experiment

import (
	"math"
	"time"
)

const (
	unlimited = time.Duration(math.MaxInt64)

	// Under a budget, a launch counts as hung once it has taken both hangFactor times the slowest good launch, and
	// 1/hangShare of the time that was left. Otherwise one hang could take all the time that the rules need.
	hangFactor = 5
	hangShare  = 8
)

// A Budget knows how long launches take, and how much of the time that the user allows is left.
type Budget struct {
	now      func() time.Time
	allowed  time.Duration // 0 for no limit
	deadline time.Time

	// These describe the launches that ended well.
	launches            int
	launchTime, slowest time.Duration
	sawFailure          bool
}

// An Allowance is the time that one launch may take.
type Allowance struct {
	Left     time.Duration // of the budget
	Reserved time.Duration // beyond that
	// Patience is when a launch that runs to its own end counts as hung.
	Patience time.Duration
}

// NewBudget starts the clock. An allowed time of 0 is no limit.
func NewBudget(allowed time.Duration, now func() time.Time) *Budget {
	return &Budget{now: now, allowed: allowed, deadline: now().Add(allowed)}
}

func (b *Budget) learnFrom(exit Exit) {
	b.sawFailure = b.sawFailure || exit.Failure != nil
	if exit.Took > 0 && exit.Failure == nil {
		b.launches++
		b.launchTime += exit.Took
		b.slowest = max(b.slowest, exit.Took)
	}
}

// Estimate returns how long some launches will take, or 0 while none has ended well.
func (b *Budget) Estimate(launches int) time.Duration {
	return b.launchTime * time.Duration(launches) / time.Duration(max(b.launches, 1))
}

// Within returns as much of some time as the budget still allows.
func (b *Budget) Within(wanted time.Duration) time.Duration { return max(0, min(wanted, b.left())) }

func (b *Budget) left() time.Duration {
	if b.allowed == 0 {
		return unlimited
	}
	return b.deadline.Sub(b.now())
}

// allowance lets a reserve claim at most half the budget.
func (b *Budget) allowance(reserve time.Duration) Allowance {
	if b.allowed > 0 {
		reserve = min(reserve, b.allowed/2)
	}
	left := b.left() - reserve
	allowed := Allowance{Left: left, Reserved: reserve, Patience: left}
	switch {
	case b.launches > 0:
		allowed.Patience = min(left, max(hangFactor*b.slowest, left/hangShare))
	// Nothing shows yet how long a launch takes, so the first gets half of the time and its retry the rest.
	case !b.sawFailure:
		allowed.Patience = left / 2
	}
	return allowed
}
