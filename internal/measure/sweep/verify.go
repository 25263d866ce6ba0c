package sweep

import (
	"context"
	"errors"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// A Subject is the rule file that is verified.
type Subject struct {
	Rules    []config.Rule
	Fallback config.Fallback
}

// A verification is the design that runs a rule file against the baseline.
//
// The ranks never get the file, which they might not be able to read. The baseline's first launch shows what NCCL
// offers at each size. From that the design works out which line decides the size, and forces that line's choice.
type verification struct {
	scope
	Subject

	// These follow from the history.
	history history
	scoreboard
	fresh      *sample.Set
	contests   []contest
	findings   []report.Finding
	passedOver map[int]bool // the lines whose cell NCCL did not offer
}

// Verify measures a file's rules in an empty folder. A workload's benchmarks are taken as they are. Others are repeated
// for the allocation and for each shape that the rules name, at the sizes where the file changes something.
func Verify(ctx context.Context, options *Options, subject Subject) (*report.Verification, error) {
	e, source, err := resume(ctx, options)
	if err != nil {
		return nil, err
	}
	defer source.folder.Close()
	requested := options.Benchmarks
	s := scope{Options: options}
	if options.Benchmarks, s.cuts, err = subject.plan(ctx, e, options); err != nil {
		return nil, err
	}
	err = e.Run(ctx, func(h []*launchLog) (*order, error) {
		v := reviewVerification(s, subject, h)
		return v.next(v.contests, s.contestLimits()), nil
	})
	v := reviewVerification(s, subject, e.History)
	if err != nil && (!errors.Is(err, experiment.ErrOutOfTime) || v.findings == nil) {
		return nil, err
	}
	return v.conclude(requested, err != nil), nil
}

func (v *verification) orderFor(benchmark int, candidates assignment) order {
	return v.newOrder(verifying, benchmark, candidates.name(), v.Benchmarks[benchmark].rulesFor(candidates))
}

func (v *verification) baselineOrder(benchmark int) order {
	return v.orderFor(benchmark, make(assignment, len(v.Benchmarks[benchmark].sizes())))
}

// A decision is what the file makes of one size.
type decision struct {
	rule      *config.Rule // nil for the fallback
	candidate sample.Candidate
}

// decide takes a sample that tells what NCCL offers.
func (v *verification) decide(target sample.Target, s sample.Sample) decision {
	costs := make(match.Costs, config.NumAlgorithms)
	for algorithm := range costs {
		costs[algorithm] = slices.Repeat([]float32{-1}, config.NumProtocols)
	}
	for _, cell := range s.Offered {
		costs[cell.Algorithm][cell.Protocol] = 1
	}
	call := v.callOf(target.Collective, s.Bytes)
	choice, winner := match.Decide(v.Rules, v.Fallback, target.Comm(), call, costs)
	for i := 0; i < len(v.Rules) && &v.Rules[i] != winner; i++ {
		if match.Test(&v.Rules[i], target.Comm(), call) == match.Matches {
			v.passedOver[v.Rules[i].Line] = true
		}
	}
	if winner != nil {
		choice = winner.Choice // with its wildcards, which NCCL's real costs must settle
	}
	return decision{winner, sample.Forcing(choice)}
}

func (p *Plan) callOf(collective config.Collective, bytes uint64) match.Call {
	return match.Call{Collective: collective, Bytes: bytes, PipeOps: 1, RegBuff: p.registersBuffers()}
}

// A timedCall is one size of one target.
type timedCall struct {
	sample.Target
	bytes uint64
}

func reviewVerification(s scope, subject Subject, h history) *verification {
	v := &verification{scope: s, Subject: subject, history: h, passedOver: map[int]bool{}}
	v.scoreboard = newScoreboard(h.of(verifying))
	v.fresh = v.samples()
	decisions := map[timedCall]decision{}
	assignments := make([]assignment, len(v.Benchmarks)) // nil until the baseline has run
	for i, b := range v.Benchmarks {
		t := newTally(b, v.launchesOf(v.baselineOrder(i)), nil, nil)
		if !t.started {
			continue
		}
		assignments[i] = make(assignment, len(t.costs))
		for size, costs := range t.costs {
			if costs.Offered != nil {
				d := v.decide(b.target(), costs)
				decisions[timedCall{b.target(), costs.Bytes}], assignments[i][size] = d, d.candidate
			}
		}
	}
	v.findings = v.judge(decisions)

	for i, b := range v.Benchmarks {
		c := contest{rounds: verifyRepeats}
		c.kinds = append([]order{v.baselineOrder(i)}, v.ordersUnderRules(i, assignments[i])...)
		c.isOpen = slices.ContainsFunc(v.findings, func(f report.Finding) bool {
			return f.IsOpen && b.reaches(f.Setup.Target(), f.From, f.To)
		})
		if assignments[i] == nil || len(c.kinds) > 1 {
			v.contests = append(v.contests, c)
		}
	}
	return v
}

// ordersUnderRules returns one launch with all candidates. Once that has failed, it returns one for each candidate that
// is not known to fail, so that the next failure has a single suspect.
func (v *verification) ordersUnderRules(benchmark int, all assignment) (orders []order) {
	if all.forced() == nil {
		return nil
	}
	together := v.orderFor(benchmark, all)
	if !slices.ContainsFunc(v.launchesOf(together), v.history.isToBlame) {
		return []order{together}
	}
	for _, candidate := range all.forced() {
		if v.failureOf(v.Benchmarks[benchmark].target(), candidate) == "" {
			orders = append(orders, v.orderFor(benchmark, all.only(candidate)))
		}
	}
	return orders
}
