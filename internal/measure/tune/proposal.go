package tune

import (
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
)

// finalistRate is the chance allowed for some candidate that gains nothing to become a finalist.
const finalistRate = 0.1

// A proposal is the rules that are to be confirmed.
type proposal struct {
	rules Rules
	// finalists are the candidates behind the first rules, best first. They are nil for rules that the user gave.
	finalists []candidate
	// promise is their advantage in the search, and stage is that of the best.
	promise float64
	stage   int
}

func (f *searchFindings) surelyGains(c candidate) bool {
	contenders := max(1, len(f.candidates)-len(f.outrun))
	return estimate.Screening(0, finalistRate).Among(contenders).ProvesGain(f.effects[c])
}

// winningCell returns the best candidate of a class that has another cell than the usual, if that is worth a rule.
func (f *searchFindings) winningCell(class int) (winner candidate, has bool) {
	if f.areStepsDear() {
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

// newProposal puts a rule for each finalist before the baseline's.
func (f *searchFindings) newProposal(finalists []candidate, baseline Rules) *proposal {
	p := &proposal{finalists: finalists, promise: f.promiseOf(finalists)}
	p.stage = f.seen.Classes[finalists[0].class].Stage
	for _, c := range slices.SortedFunc(slices.Values(finalists), compareCandidates) {
		class := f.seen.Classes[c.class]
		rule := RuleFor(class.Target, class.Min, class.Max, f.seen.choiceOf(c))
		p.rules.Lines = append(p.rules.Lines, rule.String())
	}
	p.rules.Lines = append(p.rules.Lines, baseline.Lines...)
	return p
}

func (p *proposal) launchesIn(h history) history {
	digest := p.rules.digest()
	return slices.DeleteFunc(h.of(confirming), func(l *segment) bool { return l.Rival != digest })
}

// failuresIn returns the launches that failed while the rules were running.
func (p *proposal) failuresIn(h history) history {
	return slices.DeleteFunc(p.launchesIn(h), func(l *segment) bool {
		return !l.Ending.isFailure() || l.Unfinished == nil
	})
}
