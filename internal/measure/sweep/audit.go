package sweep

import (
	"context"
	"errors"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// A Subject is the rule file that an audit judges.
type Subject struct {
	Rules    []config.Rule
	Fallback config.Fallback
}

// An audit runs a rule file against the baseline.
//
// The ranks never get the file, which they might not be able to read. The baseline's first launch shows what NCCL
// offers at each size. From that the audit works out which line decides the size, and forces that line's choice.
type audit struct {
	*sweep
	Subject
	requested []Benchmark // before they were fitted to the rules

	// These follow from the history.
	scoreboard
	fresh      *sample.Set
	contests   []contest
	findings   []optimize.Finding
	passedOver map[int]bool // the lines whose cell NCCL did not offer
}

// Audit measures a file's rules in an empty folder. A workload's benchmarks are taken as they are. Others are repeated
// for the allocation and for each shape that the rules name, at the sizes where the file changes something.
func Audit(ctx context.Context, options *Options, subject Subject) (*optimize.Audit, error) {
	s, err := open(options)
	if err != nil {
		return nil, err
	}
	defer s.folder.close()
	a := &audit{sweep: s, Subject: subject, requested: options.Benchmarks}
	err = a.measureAll(ctx)
	if err != nil && (!errors.Is(err, errOutOfTime) || a.findings == nil) {
		return nil, err
	}
	if err != nil {
		s.incomplete = true
		s.warnf("the time budget cut the measurements short")
	}
	s.warnOfHosts()
	return a.conclude(), nil
}

func (a *audit) measureAll(ctx context.Context) error {
	if err := a.plan(ctx); err != nil {
		return err
	}
	for {
		a.review()
		orders := a.pending(a.contests, a.verifyLimits())
		if orders == nil {
			return nil
		}
		a.launchesLeft = len(orders)
		if err := a.measure(ctx, orders[0], a.baselineOrder(orders[0].benchmark)); err != nil {
			a.review()
			return err
		}
	}
}

func (a *audit) orderFor(benchmark int, candidates lineup) order {
	return a.newOrder(verifying, benchmark, candidates.name(), a.Benchmarks[benchmark].rulesFor(candidates))
}

func (a *audit) baselineOrder(benchmark int) order {
	return a.orderFor(benchmark, make(lineup, len(a.Benchmarks[benchmark].sizes())))
}

// A decision is what the file makes of one size.
type decision struct {
	rule      *config.Rule // nil for the fallback
	candidate sample.Candidate
}

// decide takes a sample that tells what NCCL offers.
func (a *audit) decide(target sample.Target, s sample.Sample) decision {
	costs := make(match.Costs, config.NumAlgorithms)
	for algorithm := range costs {
		costs[algorithm] = slices.Repeat([]float32{-1}, config.NumProtocols)
	}
	for _, cell := range s.Offered {
		costs[cell.Algorithm][cell.Protocol] = 1
	}
	call := a.callOf(target.Collective, s.Bytes)
	choice, winner := match.Decide(a.Rules, a.Fallback, target.Comm(), call, costs)
	for i := 0; i < len(a.Rules) && &a.Rules[i] != winner; i++ {
		if match.Test(&a.Rules[i], target.Comm(), call) == match.Matches {
			a.passedOver[a.Rules[i].Line] = true
		}
	}
	if winner != nil {
		choice = winner.Choice // with its wildcards, which NCCL's real costs must settle
	}
	return decision{winner, sample.Forcing(choice)}
}

func (a *audit) callOf(collective config.Collective, bytes uint64) match.Call {
	return match.Call{Collective: collective, Bytes: bytes, PipeOps: 1, RegBuff: a.registersBuffers()}
}

// A timedCall is one size of one target.
type timedCall struct {
	sample.Target
	bytes uint64
}

func (a *audit) review() {
	a.scoreboard = newScoreboard(a.history.where(func(l *logged) bool { return l.phase == verifying }))
	a.fresh = a.samples()
	a.passedOver = map[int]bool{}
	decisions := map[timedCall]decision{}
	lineups := make([]lineup, len(a.Benchmarks)) // nil until the baseline has run
	for i, b := range a.Benchmarks {
		t := newTally(b, a.launchesOf(a.baselineOrder(i)), nil, nil)
		if !t.started {
			continue
		}
		lineups[i] = make(lineup, len(t.costs))
		for size, s := range t.costs {
			if s.Offered != nil {
				d := a.decide(b.target(), s)
				decisions[timedCall{b.target(), s.Bytes}], lineups[i][size] = d, d.candidate
			}
		}
	}
	a.findings = a.judge(decisions)

	a.contests = nil
	for i, b := range a.Benchmarks {
		c := contest{rounds: auditRepeats}
		c.kinds = append([]order{a.baselineOrder(i)}, a.ordersUnderRules(i, lineups[i])...)
		c.isOpen = slices.ContainsFunc(a.findings, func(f optimize.Finding) bool {
			return f.IsOpen && b.reaches(f.Setup.Target(), f.From, f.To)
		})
		if lineups[i] == nil || len(c.kinds) > 1 {
			a.contests = append(a.contests, c)
		}
	}
}

// ordersUnderRules returns one launch with all candidates. Once that has failed, it returns one for each candidate that
// is not known to fail, so that the next failure has a single suspect.
func (a *audit) ordersUnderRules(benchmark int, all lineup) (orders []order) {
	if all.forced() == nil {
		return nil
	}
	together := a.orderFor(benchmark, all)
	if !slices.ContainsFunc(a.launchesOf(together), a.history.isToBlame) {
		return []order{together}
	}
	for _, candidate := range all.forced() {
		if a.failureOf(a.Benchmarks[benchmark].target(), candidate) == "" {
			orders = append(orders, a.orderFor(benchmark, all.only(candidate)))
		}
	}
	return orders
}
