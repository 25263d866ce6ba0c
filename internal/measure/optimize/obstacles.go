package optimize

import (
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// obstacles knows what forbids a rule in one table, however fast its candidate is.
type obstacles struct {
	table    *sample.Table
	channels sample.Channels
	// A tuner is told neither the data type nor the GPU, so a rule must suit every setup that it would apply to.
	siblings    []*sample.Table
	takenSizes  []config.Rule // by the wins of the siblings that were searched earlier
	byCandidate map[sample.Candidate]Cause
}

func newObstacles(table *sample.Table, samples *sample.Set, findings *Findings, options Options) *obstacles {
	target := table.Setup.Target()
	o := &obstacles{table: table, byCandidate: map[sample.Candidate]Cause{}}
	o.channels = samples.Channels(target).Min(options.Channels)
	for _, other := range findings.Tables {
		if other != table && oneRuleServes(table.Setup, other.Setup) {
			o.siblings = append(o.siblings, other)
		}
	}
	for _, win := range findings.Wins {
		if oneRuleServes(table.Setup, win.Table.Setup) {
			o.takenSizes = append(o.takenSizes, win.rule())
		}
	}
	baselineIsFaulty := slices.ContainsFunc(findings.WrongValues, func(wrong sample.WrongValues) bool {
		return wrong.Target == target && wrong.Candidate == sample.Baseline
	})
	for _, curve := range table.Candidates {
		candidate := curve.Candidate
		isOffered, isKnown := samples.OffersIn(table.Setup).Tell(target.Collective, candidate.Choice())
		switch {
		case baselineIsFaulty:
			o.byCandidate[candidate] = FaultyBaseline
		case samples.Disqualified(target, candidate):
			o.byCandidate[candidate] = GaveWrongValues
		case isKnown && !isOffered:
			o.byCandidate[candidate] = NotOffered
		case !o.channels.Allow(candidate) && o.channels == sample.Channels{}:
			o.byCandidate[candidate] = UnknownChannels
		case !o.channels.Allow(candidate):
			o.byCandidate[candidate] = TooManyChannels
		// An experiment may launch a candidate only once, so it leaves the hosts to its confirmation.
		case !table.IsControlled && table.HostsMayExplain(curve):
			o.byCandidate[candidate] = OtherHosts
		}
	}
	return o
}

func oneRuleServes(a, b sample.Setup) bool {
	sharePipeOps := a.PipeOps == b.PipeOps || a.PipeOps == config.Any || b.PipeOps == config.Any
	return a.Target() == b.Target() && sharePipeOps
}

// find returns what forbids a rule for a candidate at the i-th size, or "".
func (o *obstacles) find(curve *sample.Curve, i int) Cause {
	if cause := o.byCandidate[curve.Candidate]; cause != "" {
		return cause
	}
	isTaken := func(rule config.Rule) bool { return covers(rule, o.table.Setup, o.table.Sizes[i]) }
	switch {
	case curve.Candidate.Is(o.table.Baseline.Points[i].NCCLChoice):
		return SameAsDefault
	case slices.ContainsFunc(o.takenSizes, isTaken):
		return Outdone
	case o.slowerIn(curve.Candidate, i) != nil:
		return Contradicted
	}
	return ""
}

// slowerIn returns a sibling in which a rule for the i-th size would do harm, or nil.
func (o *obstacles) slowerIn(candidate sample.Candidate, i int) *sample.Table {
	low, high := bounds(o.table.Sizes, sample.At(i))
	for _, sibling := range o.siblings {
		if isSlowerWithin(sibling, candidate, low, high) {
			return sibling
		}
	}
	return nil
}

func isSlowerWithin(table *sample.Table, candidate sample.Candidate, low, high uint64) bool {
	curve := table.Curve(candidate)
	if curve == nil {
		return false
	}
	first, _ := slices.BinarySearch(table.Sizes, low)
	for i := first; i < len(table.Sizes) && table.Sizes[i] <= high; i++ {
		if table.Advantage(curve, i) < -slowerTolerance {
			return true
		}
	}
	return false
}
