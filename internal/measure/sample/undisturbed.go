package sample

import (
	"math"
	"slices"
)

// Undisturbed returns the launches that were not disturbed as a whole.
//
// A time can be checked only against other launches of its candidate and size. But a launch that was slow at those
// times was probably slow at its others too, so a caller that can launch again should leave all of it out.
func Undisturbed(launches []*Launch) []*Launch {
	// Two slow launches agree with each other, so leaving one out can expose the other.
	for {
		undisturbed := withoutDisturbed(launches)
		if len(undisturbed) == len(launches) {
			return undisturbed
		}
		launches = undisturbed
	}
}

type seriesKey struct {
	setup     Setup
	candidate Candidate
	bytes     uint64
}

func keyOf(launch *Launch, s Sample) seriesKey {
	return seriesKey{launch.SetupOf(s), s.Candidate, s.Bytes}
}

// A crossCheck holds what is needed to check launches against each other.
type crossCheck struct {
	tables  map[Setup]*Table
	timedBy map[seriesKey][]*Launch
}

func withoutDisturbed(launches []*Launch) []*Launch {
	c := crossCheck{tables: map[Setup]*Table{}, timedBy: map[seriesKey][]*Launch{}}
	set := NewSet(launches...)
	for _, setup := range set.Setups() {
		c.tables[setup] = set.Table(setup)
	}
	for _, launch := range launches {
		for _, s := range launch.Samples {
			key := keyOf(launch, s)
			c.timedBy[key] = append(c.timedBy[key], launch)
		}
	}
	return slices.DeleteFunc(slices.Clone(launches), c.isDisturbed)
}

// isDisturbed reports whether a launch's times are out of line at most of the sizes that it shares with another.
func (c crossCheck) isDisturbed(launch *Launch) bool {
	shared, outOfLine := map[*Launch]int{}, map[*Launch]int{}
	checked := 0
	for _, s := range launch.Samples {
		key := keyOf(launch, s)
		if len(c.timedBy[key]) > 1 {
			checked++
		}
		isOutOfLine := c.isOutOfLine(key, s.Micros)
		for _, other := range c.timedBy[key] {
			shared[other]++
			if isOutOfLine {
				outOfLine[other]++
			}
		}
	}
	for other, count := range outOfLine {
		// One time of several can be an outlier by itself.
		isMoreThanAnOutlier := count > 1 || checked == 1
		if other != launch && isMoreThanAnOutlier && 2*count >= shared[other] {
			return true
		}
	}
	return false
}

func (c crossCheck) isOutOfLine(key seriesKey, micros float64) bool {
	table := c.tables[key.setup]
	if table == nil {
		return false
	}
	i, found := slices.BinarySearch(table.Sizes, key.bytes)
	if !found {
		return false
	}
	// The curve's own standard deviation would not do here, because this very launch may have raised it.
	undisturbed := inlierRange(table.Curve(key.candidate).Points[i].logTimes, table.stdDev[i])
	return !undisturbed.contains(math.Log(micros))
}
