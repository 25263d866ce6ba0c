package sweep

import "time"

// A budget knows how long launches take, and how many more fit into the time that the user allows.
type budget struct {
	now      func() time.Time
	allowed  time.Duration // 0 for no limit
	deadline time.Time

	launchTime time.Duration // summed over the launches that ended well
	launches   int
}

func newBudget(allowed time.Duration, now func() time.Time) *budget {
	return &budget{now: now, allowed: allowed, deadline: now().Add(allowed)}
}

func (b *budget) addLaunch(took time.Duration) {
	b.launchTime += took
	b.launches++
}

func (b *budget) estimate(launches int) time.Duration {
	return b.launchTime * time.Duration(launches) / time.Duration(max(b.launches, 1))
}

// hasTime reports whether one launch fits before some reserved ones, which may claim at most half the budget.
func (b *budget) hasTime(reservedLaunches int) bool {
	reserve := min(b.estimate(reservedLaunches), b.allowed/2)
	return b.allowed == 0 || b.estimate(1)+reserve < b.deadline.Sub(b.now())
}

// timeFor estimates how long some launches will take, within the budget.
func (b *budget) timeFor(launches int) time.Duration {
	needed := b.estimate(launches)
	if b.allowed > 0 {
		needed = max(0, min(needed, b.deadline.Sub(b.now())))
	}
	return needed.Round(time.Second)
}
