package tune

import (
	"fmt"

	"gotuner/internal/control"
	"gotuner/internal/launch"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

// A problem is why tuning cannot go on, and what the user can do about it.
type problem struct {
	reason, nextStep string
	// needsForwarding says that a rank may lack our variables. The next step then depends on the launcher.
	needsForwarding bool
	// voidsTuning says that what was measured so far cannot be trusted.
	voidsTuning bool
	// mayBeChance says that another launch could be observed all the same.
	mayBeChance bool
	// lacksStep says that all is well, but that the timed process shows no step.
	lacksStep bool
}

func (p *problem) Error() string { return p.reason }

func problemOf(trouble *control.Trouble) *problem {
	return &problem{
		reason: trouble.Reason, nextStep: trouble.NextStep,
		needsForwarding: trouble.Kind == control.NotForwarded && trouble.NextStep == "",
		voidsTuning:     trouble.Kind == control.Disagreement,
	}
}

const forwardAndShare = "Make sure that the launcher forwards the variables to every rank, that no script of the " +
	"job sets NCCL_TUNER_PLUGIN itself, that every host has the plugin at the same path, and that the folder is shared."

func (p *problem) doubt(options *Options) *estimate.Doubt {
	if p.needsForwarding {
		return &estimate.Doubt{Reason: p.reason, NextStep: options.HowToForward(options.VariableKeys())}
	}
	return &estimate.Doubt{Reason: p.reason, NextStep: p.nextStep}
}

// HowToForward says how some variables can reach the ranks of the job.
func (o *Options) HowToForward(keys []string) string {
	if kind := launch.Recognize(o.Command).Kind; kind != launch.Unknown {
		return forwardAndShare + " To forward them: " + kind.HowToForward(keys)
	}
	return forwardAndShare
}

func outOfTime(during phase) *problem {
	reason := fmt.Sprintf("The time budget ran out during the %s.", during.noun())
	return &problem{reason: reason, nextStep: experiment.GoOn}
}

var errStopped = &problem{reason: "gotuner stop has ended the tuning.", nextStep: experiment.GoOn}

var errInterrupted = fmt.Errorf("%w; the same command goes on from here", experiment.ErrInterrupted)

// checkTrials stops the tuning unless the job still launches its collectives itself, and the observation explains them.
func (s study) checkTrials(h history) error {
	last := h[len(h)-1]
	if last.captures != nil {
		return &problem{reason: sentence(last.captures), nextStep: useMetric, voidsTuning: true}
	}
	s.seen.followSizes(last)
	if surprise := s.findSurprise(last); surprise != nil {
		return surprise
	}
	return nil
}
