package estimate_test

import (
	"math"
	"math/rand/v2"

	"gotuner/internal/measure/estimate"
)

// A job has a known truth. Its times are in undisturbed steps of the baseline.
type job struct {
	gain, noise float64
	// The treatment slows all work by 8% over heatSteps, or owes 8.3% of a step that lands debtSteps later.
	heatSteps float64
	debtSteps int
	// stall returns what a step takes beyond that, under a side.
	stall func(random *rand.Rand, step int, side float64) float64
	// A loader with so many workers delivers a batch every 1.11 steps, in bursts.
	workers int
	// Work varies by so much. Every 100th step has so much more of it, on which the treatment loses a fifth.
	workSpread, evaluation float64
	// So many steps go unmeasured before every sixth block, as they do between two plans.
	gap int
}

type player struct {
	job
	random                       *rand.Rand
	sides                        []float64
	wander, heat, now, delivered float64
}

func (j job) start(seed uint64) *player {
	return &player{job: j, random: rand.New(rand.NewPCG(seed, 7))}
}

func when(condition bool, time float64) float64 {
	if condition {
		return time
	}
	return 0
}

func (p *player) play(steps, side int) (series estimate.Series) {
	for range steps {
		series = append(series, p.step(float64(side)))
	}
	return series
}

// Steps wander by 1% for about ten at a time, and one in a hundred stalls for 30% of a step.
func (p *player) step(side float64) estimate.Step {
	index, began := len(p.sides), p.now
	p.sides = append(p.sides, side)
	if p.workers > 0 && index%p.workers == 0 {
		burst := 1.11 * float64(p.workers)
		p.delivered = max(p.delivered+burst, p.now-burst)
		p.now = max(p.now, p.delivered)
	}
	p.wander = 0.9*p.wander + 0.00436*p.random.NormFloat64()
	if p.heatSteps > 0 {
		p.heat += (side - p.heat) / p.heatSteps
	}
	work, evaluated := 1+p.workSpread*(2*p.random.Float64()-1), when(index%100 == 99, p.evaluation)
	pace := (1 + p.wander + max(p.noise, 0.007)*p.random.NormFloat64()) * (1 + 0.08*p.heat)
	p.now += pace*(work*(1-p.gain*side)+evaluated*(0.5+0.2*side)) + when(p.random.Float64() < 0.01, 0.3)
	if p.debtSteps > 0 && index >= p.debtSteps {
		p.now += 0.083 * p.sides[index-p.debtSteps]
	}
	if p.stall != nil {
		p.now += p.stall(p.random, index, side)
	}
	return estimate.Step{Index: index, Nanos: math.Max(p.now-began, 0.1), Work: work + evaluated, Share: side}
}

func (j job) truth() float64 {
	var took [2]float64
	for side := range took {
		p := j.start(1)
		for range 200_000 {
			p.step(float64(side))
		}
		took[side] = p.now
	}
	return 1 - took[estimate.Treated]/took[estimate.Baseline]
}

// confirm runs blocks until the test has a verdict, or for some number of them.
func (p *player) confirm(first, mostBlocks int) (c estimate.Confirmation, isApproved bool) {
	p.play(p.random.IntN(500), estimate.Baseline)
	series := []estimate.Series{nil}
	for block, side := 0, p.random.IntN(2); block < mostBlocks; block, side = block+1, 1-side {
		if p.gap > 0 && block%6 == 5 {
			p.play(p.gap, estimate.Baseline)
			series = append(series, nil)
		}
		series[len(series)-1] = append(series[len(series)-1], p.play(estimate.BlockAfter(first, block), side)...)
		if block < 4 {
			continue
		}
		c = estimate.Once(0.01).Confirm(series, estimate.Known{})
		if c.GainsTooLittle() || c.Gains() && !c.MayMeetStalls() && !c.LacksHeavySteps() {
			break
		}
	}
	return c, c.Gains()
}

// isWithdrawn rechecks rules for some steps, as if they had been approved.
func (p *player) isWithdrawn(longestBlock, lifetime int) bool {
	var rechecks []estimate.Series
	for len(p.sides) < lifetime {
		block, pause := estimate.NextRecheck(longestBlock, len(rechecks))
		p.play(pause, estimate.Treated)
		series := append(p.play(block, estimate.Treated), p.play(block, estimate.Baseline)...)
		rechecks = append(rechecks, append(series, p.play(block, estimate.Treated)...))
		if _, loses := estimate.Recheck(rechecks); loses {
			return true
		}
	}
	return false
}

func every(steps int, time float64) func(*rand.Rand, int, float64) float64 {
	return func(_ *rand.Rand, step int, _ float64) float64 { return when(step%steps == 0, time) }
}

func causesStalls(chance, time float64) func(*rand.Rand, int, float64) float64 {
	stall := byChance(chance, time)
	return func(random *rand.Rand, step int, side float64) float64 { return side * stall(random, step, side) }
}

func both(one, other func(*rand.Rand, int, float64) float64) func(*rand.Rand, int, float64) float64 {
	return func(random *rand.Rand, step int, side float64) float64 {
		return one(random, step, side) + other(random, step, side)
	}
}

func byChance(chance, time float64) func(*rand.Rand, int, float64) float64 {
	return func(random *rand.Rand, _ int, _ float64) float64 { return when(random.Float64() < chance, time) }
}
