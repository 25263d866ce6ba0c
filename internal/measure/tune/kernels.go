package tune

import (
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/estimate"
)

// A class that saves a few tenths of a percent is lost in the noise of whole steps, and a job can have several such.
// The durations of its own kernels show within a few calls which cell is fastest. A faster kernel need not make a faster
// step, though. So it only guides the search, whole steps can overrule it, and no verdict rests on it.

// kernelRate is the chance allowed for the kernels of some candidate to seem faster or slower when they are not.
const kernelRate = 0.05

// A kernelSample sums up the ops of one step and candidate whose durations were measured.
type kernelSample struct{ nanos, bytes float64 }

func sampleKernels(asks []placedAsk) map[candidate]kernelSample {
	samples := map[candidate]kernelSample{}
	for _, ask := range asks {
		nanos, isMeasured := ask.op.Polled, ask.op.IsPolled
		if ask.op.End != 0 && !ask.op.IsEstimated {
			nanos, isMeasured = ask.op.End-ask.op.Start, true
		}
		// The op is the first of its group, which is the ask's own if the group has no other.
		if isMeasured && ask.Class != trace.NoClass && ask.op.Bytes == ask.Bytes && ask.op.Collective == ask.Collective {
			c := candidate{ask.Class, ask.Candidate}
			samples[c] = kernelSample{samples[c].nanos + float64(nanos), samples[c].bytes + float64(ask.Bytes)}
		}
	}
	return samples
}

// fitKernels returns what each candidate does to the durations of its own class.
func fitKernels(launches history, seen *observation) map[candidate]estimate.Effect {
	timings := make([][]estimate.Timing, len(seen.Classes))
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			for _, c := range sortedCandidates(step.kernels) {
				if sample := step.kernels[c]; sample.nanos > 0 {
					own := timedStep{len(timings[c.class]), &cutStep{nanos: sample.nanos / max(sample.bytes, 1)}}
					own.exposure = map[candidate]float64{c: 1}
					timing := own.asTiming(l.number, func(c candidate) int { return c.number - 1 })
					timings[c.class] = append(timings[c.class], timing)
				}
			}
		}
	}
	effects := map[candidate]estimate.Effect{}
	for class, own := range timings {
		tried := 0
		for _, timing := range own {
			for index := range timing.Exposure {
				tried = max(tried, index+1)
			}
		}
		for index, effect := range estimate.FitSteps(own, tried, 1).Effects {
			effects[candidate{class, index + 1}] = effect
		}
	}
	return effects
}

func (f *searchFindings) kernelPolicy() estimate.Policy {
	return estimate.Screening(0, kernelRate).Among(len(f.candidates))
}

// fastestKernel returns the candidate of a class whose kernels are surely fastest, unless whole steps deny it even a
// part of what that would save.
func (f *searchFindings) fastestKernel(class int) (fastest candidate, has bool) {
	for _, c := range f.candidates {
		isFaster := c.class == class && f.kernelPolicy().ProvesGain(f.kernels[c])
		if isFaster && (!has || f.kernels[c].Advantage > f.kernels[fastest].Advantage) {
			fastest, has = c, true
		}
	}
	saving := f.seen.Classes[class].Share * f.kernels[fastest].Gain()
	whole := f.effects[fastest]
	return fastest, has && whole.Known() && !whole.RulesOut(min(saving, f.policy.MinAdvantage)/2)
}

// hasSlowerKernels is never true of fewer channels, which are slower by design.
func (f *searchFindings) hasSlowerKernels(c candidate) bool {
	return f.seen.choiceOf(c).Channels == 0 && f.kernelPolicy().ProvesLoss(f.kernels[c])
}
