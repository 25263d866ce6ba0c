package tune

import (
	"slices"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
)

// A class that saves a few tenths of a percent is lost in the noise of whole steps, and a job can have several such.
// The durations of its own kernels show within a few calls which cell is fastest. A faster kernel need not make a
// faster step, though. So it only guides the search, whole steps can overrule it, and no verdict rests on it.

// A kernelSample sums up the ops of one step and candidate whose durations were measured.
type kernelSample struct {
	Nanos float64 `json:"ns"`
	Bytes float64 `json:"bytes"`
	Calls int     `json:"calls"`
	// Quickest is the shortest duration.
	Quickest float64 `json:"quickest_ns"`
}

func (s kernelSample) plus(other kernelSample) kernelSample {
	if s.Calls == 0 {
		return other
	}
	return kernelSample{
		s.Nanos + other.Nanos,
		s.Bytes + other.Bytes,
		s.Calls + other.Calls,
		min(s.Quickest, other.Quickest),
	}
}

func sampleKernels(asks []placedAsk) map[candidate]kernelSample {
	samples := map[candidate]kernelSample{}
	for _, ask := range asks {
		nanos, isMeasured := ask.op.Polled, ask.op.IsPolled
		if ask.op.End != 0 && !ask.op.IsEstimated {
			nanos, isMeasured = ask.op.End-ask.op.Start, true
		}
		// The op is the first of its group, which is the ask's own if the group has no other.
		isOwn := ask.op.Bytes == ask.Bytes && ask.op.Collective == ask.Collective
		if isMeasured && isOwn && ask.Class != trace.NoClass {
			c := candidate{ask.Class, ask.Candidate}
			samples[c] = samples[c].plus(kernelSample{float64(nanos), float64(ask.Bytes), 1, float64(nanos)})
		}
	}
	return samples
}

// findDisasters returns the candidates whose calls alone would take far longer than a step, even at their quickest.
func findDisasters(launches history, seen *observation) map[candidate]bool {
	// A single call may only have waited for another rank, so it must take longer.
	const disastrousSteps, disastrousStepsOfOneCall = 1.5, 4
	samples := map[candidate]kernelSample{}
	for _, l := range launches {
		for _, step := range slices.Concat(l.FirstUses, l.Steps) {
			for c, sample := range step.Kernels {
				samples[c] = samples[c].plus(sample)
			}
		}
	}
	disasters := map[candidate]bool{}
	for c, sample := range samples {
		steps := sample.Quickest * seen.Classes[c.class].CallsPerStep / seen.StepNanos
		disasters[c] = steps > disastrousStepsOfOneCall || steps > disastrousSteps && sample.Calls > 1
	}
	return disasters
}

// kernelSpeeds compares the candidates of each class, the baseline included, by the durations of its own calls.
func kernelSpeeds(launches history, seen *observation) map[candidate]estimate.Effect {
	times := make([][][]float64, len(seen.Classes))
	for class := range times {
		times[class] = make([][]float64, 1+len(seen.Classes[class].choices()))
	}
	for _, l := range launches {
		for _, step := range l.trialSteps() {
			for c, sample := range step.Kernels {
				if sample.Nanos > 0 {
					times[c.class][c.number] = append(times[c.class][c.number], sample.Nanos/max(sample.Bytes, 1))
				}
			}
		}
	}
	speeds := map[candidate]estimate.Effect{}
	for class := range times {
		for number, speed := range estimate.Speeds(times[class]) {
			speeds[candidate{class, number}] = speed
		}
	}
	return speeds
}

func (f *searchFindings) hasFasterKernels(c, than candidate) bool {
	policy := estimate.Screening(0, estimate.SearchErrorRate).Among(len(f.candidates))
	return policy.ProvesGain(f.kernels[c].Over(f.kernels[than]))
}

// fastestKernel returns the candidate of a class whose kernels are fastest, if they surely beat the baseline's, and
// unless whole steps deny it even a part of what that would save.
func (f *searchFindings) fastestKernel(class int) (fastest candidate, has bool) {
	baseline := candidate{class, trial.StandingCandidate}
	fastest = baseline
	for _, c := range f.candidates {
		isFastest := c.class == class && f.kernels[c].Advantage > f.kernels[fastest].Advantage
		if isFastest && f.hasFasterKernels(c, baseline) {
			fastest = c
		}
	}
	return fastest, fastest != baseline && !f.rulesOut(fastest, min(f.kernelSaving(fastest), f.policy.MinAdvantage)/2)
}

// kernelSaving returns the share of a step that a candidate would save, if the job waited for all calls of its class.
func (f *searchFindings) kernelSaving(c candidate) float64 {
	baseline := candidate{c.class, trial.StandingCandidate}
	return f.seen.Classes[c.class].Share * f.kernels[c].Over(f.kernels[baseline]).Gain()
}

// onBestChannels lets whole steps choose the channels of a winner that only its kernels vouch for. Fewer channels slow
// the kernels, so their steps must be faster, and surely faster than if the job had waited for those kernels.
func (f *searchFindings) onBestChannels(winner candidate) candidate {
	if f.surelyGains(winner) {
		return winner
	}
	narrower := f.seen.onFewerChannels(winner.class, f.seen.choiceOf(winner).Cell)
	for _, c := range f.byAdvantage() {
		lead := f.effects[c].Over(f.effects[winner])
		if !slices.Contains(narrower, c) || lead.Advantage <= 0 || !f.kernels[c].Known() {
			continue
		}
		beyondKernels := lead
		beyondKernels.Advantage += f.kernelSaving(winner) - f.kernelSaving(c)
		if f.screening().ProvesGain(beyondKernels) {
			return c
		}
	}
	return winner
}

// findOutrun returns the candidates that have surely slower kernels than another on as many channels, unless whole
// steps show that one to be worse. Fewer channels are slower by design, so only whole steps can weigh them.
func (f *searchFindings) findOutrun() map[candidate]bool {
	outrun := map[candidate]bool{}
	for _, c := range f.candidates {
		channels := f.seen.choiceOf(c).Channels
		rivals := slices.DeleteFunc(slices.Clone(f.candidates), func(rival candidate) bool {
			return rival.class != c.class || f.seen.choiceOf(rival).Channels != channels
		})
		if channels == 0 {
			rivals = append(rivals, candidate{c.class, trial.StandingCandidate})
		}
		outruns := func(rival candidate) bool {
			return f.hasFasterKernels(rival, c) && !searchLooks.Widen(f.effects[rival].Over(f.effects[c])).RulesOut(0)
		}
		if slices.ContainsFunc(rivals, outruns) {
			outrun[c] = true
		}
	}
	return outrun
}
