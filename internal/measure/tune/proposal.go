package tune

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
)

// A proposal is the rules that are to be confirmed.
type proposal struct {
	rules, baseline Rules
	// finalists are the candidates behind the first rules, best first. They are nil for rules that the user gave.
	finalists []candidate
	// promise is their advantage in the search, and stage is that of the best.
	promise float64
	stage   int
}

func (f *searchFindings) surelyGains(c candidate) bool {
	return f.screening().ProvesGain(f.effects[c])
}

// screening is the policy for whole steps, at an error rate that all contenders share.
func (f *searchFindings) screening() estimate.Policy {
	return estimate.Screening(0, estimate.SearchErrorRate).Among(max(1, len(f.candidates)-len(f.outrun)))
}

// winningCell returns the best candidate of a class that has another cell than the usual, if that is worth a rule.
func (f *searchFindings) winningCell(class int) (winner candidate, has bool) {
	if f.areStepsLong() {
		if fastest, has := f.fastestKernel(class); has {
			return fastest, true
		}
	}
	for _, c := range f.byAdvantage() {
		if c.class == class && f.seen.choiceOf(c).Cell != config.CellAt(f.seen.Classes[class].Usual.Cell) {
			return c, f.surelyGains(c) && f.effects[c].Advantage >= f.leastWorthwhile()
		}
	}
	return candidate{}, false
}

// winners returns the best candidate of each class that surely gains, best first, or else has the fastest kernels.
func (f *searchFindings) winners() (winners []candidate) {
	for _, c := range f.byAdvantage() {
		if !slices.ContainsFunc(winners, c.isOfSameClass) && f.surelyGains(c) && !f.outrun[c] {
			winners = append(winners, c)
		}
	}
	for class := range f.seen.Classes {
		if c, has := f.fastestKernel(class); has && !slices.ContainsFunc(winners, c.isOfSameClass) {
			winners = append(winners, c)
		}
	}
	return winners
}

func (f *searchFindings) promiseOf(candidates []candidate) (advantage float64) {
	for _, c := range candidates {
		advantage += f.effects[c].Advantage
	}
	return advantage
}

// finalists returns the winners. If those are not worth confirming, it adds the best candidate that may gain the
// minimum.
func (f *searchFindings) finalists() []candidate {
	winners := f.winners()
	if f.promiseOf(winners) >= f.leastWorthwhile() {
		for i, winner := range winners {
			winners[i] = f.onBestChannels(winner)
		}
		return winners
	}
	for _, c := range f.openCandidates(nil) {
		if f.effects[c].Known() && f.effects[c].Advantage >= f.leastWorthwhile() {
			return append([]candidate{c}, slices.DeleteFunc(winners, c.isOfSameClass)...)
		}
	}
	return nil
}

// propose returns what is worth confirming, in order: all finalists, and then each sure candidate alone. Candidates can
// lose together, and the short blocks of a search do not show what one costs in stalls or heat.
func (f *searchFindings) propose(baseline Rules) []*proposal {
	finalists := f.finalists()
	if finalists == nil {
		return nil
	}
	proposals := []*proposal{f.newProposal(finalists, baseline)}
	for _, c := range f.openCandidates(nil) {
		if alone := []candidate{c}; f.surelyGains(c) && !slices.Equal(alone, finalists) {
			proposals = append(proposals, f.newProposal(alone, baseline))
		}
	}
	return proposals
}

func (f *searchFindings) newProposal(finalists []candidate, baseline Rules) *proposal {
	stage := f.seen.Classes[finalists[0].class].Stage
	return &proposal{finalists: finalists, baseline: baseline, promise: f.promiseOf(finalists), stage: stage}
}

// writeRules puts a rule for each finalist before the baseline's, for the sizes that its class has by now.
func (p *proposal) writeRules(seen *observation) {
	if p.finalists == nil {
		return
	}
	var lines []string
	for _, c := range slices.SortedFunc(slices.Values(p.finalists), compareCandidates) {
		class := seen.Classes[c.class]
		rule := class.Rule(class.Min, class.Max, seen.choiceOf(c))
		lines = append(lines, rule.String())
	}
	p.rules.Lines = slices.Concat(lines, p.baseline.Lines)
}

// name stays the same when the sizes of a proposal's classes grow.
func (p *proposal) name() string {
	if p.finalists == nil {
		return p.rules.digest()
	}
	return fmt.Sprint(slices.SortedFunc(slices.Values(p.finalists), compareCandidates))
}

// segmentsIn also finds the segments of an older folder, which are named by their rules.
func (p *proposal) segmentsIn(h history) history {
	names := []string{p.name(), p.rules.digest()}
	return slices.DeleteFunc(h.of(confirming), func(l *segment) bool { return !slices.Contains(names, l.Rival) })
}

// failuresIn returns the launches that failed while the rules were running.
func (p *proposal) failuresIn(h history) history {
	return slices.DeleteFunc(p.segmentsIn(h), func(l *segment) bool {
		return !l.Ending.isFailure() || l.Unfinished == nil
	})
}
