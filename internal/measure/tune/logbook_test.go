package tune

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/steps"
)

func TestACrashJustAfterASwitchHasItsSuspect(t *testing.T) {
	const provenUntil, ownSwitch = trace.HostTime(100), 2
	for switchNumber, want := range map[int][]candidate{ownSwitch: {{class: 0, number: 3}}, ownSwitch - 1: nil} {
		comm := &trace.File{Asks: []trace.Ask{{Group: 7, Candidate: 3, Switch: switchNumber, Noted: provenUntil + 1}}}
		log := &stepLog{process: &steps.Process{Comms: []*trace.File{comm}}, asked: map[planned]bool{}}
		log.noteCandidates()

		l := &launchResult{entry: entry{Joins: true, Switches: []int{ownSwitch}, Ending: Ending{Kind: Crashed}}}
		l.addStepLog(log, provenUntil, &observation{})
		suspects, _ := l.suspects(func(candidate) bool { return false })
		assert.Equal(t, want, suspects)
	}
}

func TestACandidateWhoseBlockWasSkippedIsNotDue(t *testing.T) {
	l := &launchResult{}
	for _, schedule := range [][]int{{1, 0, 0, 0}, {0, 1, 2, 3}} {
		l.plan.Classes = append(l.plan.Classes, trial.Class{Schedule: schedule, Clock: trial.Clock{CallsPerBlock: 1}})
	}
	everyStep := class{Clock: clock{PerStep: 1}}
	log := &stepLog{
		process: &steps.Process{Comms: []*trace.File{{}}},
		steps:   make([]cutStep, 2),
		asked:   map[planned]bool{{candidate: candidate{1, 1}}: true},
	}
	assert.Equal(t, []candidate{{1, 2}}, log.due(l, &observation{Classes: []class{everyStep, everyStep}}))
}

func TestARealRunThatDroppedSeveralSuspectsDoesNotSayNoGain(t *testing.T) {
	seen := &observation{Classes: []class{{Usual: &trial.Choice{}, Candidates: []trial.Choice{{Cell: 1}, {Cell: 2}}}}}
	for suspects, want := range map[int]optimize.Conclusion{1: optimize.NoGain, 2: optimize.Inconclusive} {
		l := &launchResult{entry: entry{purpose: purpose{Phase: searching}, Ending: Ending{Kind: Crashed}}}
		for number := range suspects {
			l.unfinished = append(l.unfinished, trace.Ask{Candidate: 1 + number})
		}
		found := &searchFindings{study: study{seen: seen}}
		found.dropped, _ = findBlame(history{l}, seen, true)
		assert.Len(t, found.dropped, suspects)
		judgement, _ := outcome{found: found}.judge(estimate.Once(0.01))
		assert.Equal(t, want, judgement.Verdict)
	}
}
