package tune

import (
	"gotuner/internal/measure/estimate"
)

// version1BlockSteps is the length of the blocks that a confirmation of version 1 has.
const version1BlockSteps = 8

// oldConfirmation returns the confirmation behind a verdict that a folder of version 1 holds, or nil. Such blocks are
// too short for a new verdict. They were judged by their typical steps, without the first after each switch.
func (s study) oldConfirmation(p *proposal, h history) *confirmation {
	if !s.keepsOldVerdict {
		return nil
	}
	var steps []estimate.Timing
	for _, l := range p.launchesIn(h).with(purpose{Phase: confirming}) {
		earlier := bothSides
		for _, step := range l.trialSteps() {
			side := l.sideOf(step)
			if side == earlier && side < bothSides {
				steps = append(steps, step.asTiming(l.number, func(candidate) int { return 0 }))
			}
			earlier = side
		}
	}
	c := &confirmation{study: s, proposal: p}
	c.Effect, c.Steps = estimate.FitSteps(steps, 1, version1BlockSteps).Effects[0], len(steps)
	if !s.policy.ProvesGain(c.Effect) && !s.policy.RulesOutGain(c.Effect) {
		return nil
	}
	return c
}
