package tune

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/steps"
)

func TestACrashJustAfterASwitchHasItsSuspect(t *testing.T) {
	const provenUntil, ownSwitch = trace.HostTime(100), 2
	for switchNumber, want := range map[int][]candidate{ownSwitch: {{class: 0, number: 3}}, ownSwitch - 1: nil} {
		comm := &trace.File{Asks: []trace.Ask{{Group: 7, Candidate: 3, Switch: switchNumber, Noted: provenUntil + 1}}}
		log := &stepLog{process: &steps.Process{Comms: []*trace.File{comm}}, asked: map[planned]bool{}}
		log.noteCandidates()

		l := &segment{entry: entry{Switches: []int{ownSwitch}, Ending: Ending{Kind: Crashed}}}
		l.read(log, provenUntil)
		suspects, _ := l.suspects(func(candidate) bool { return false })
		assert.Equal(t, want, suspects)
	}
}

func TestACandidateWhoseBlockWasSkippedIsNotDue(t *testing.T) {
	e := entry{Switches: []int{0}, FirstSteps: map[candidate]int{{0, 1}: 0, {1, 1}: 1, {1, 2}: 2, {1, 3}: 3}}
	log := &stepLog{
		process: &steps.Process{Comms: []*trace.File{{}}},
		steps:   make([]cutStep, 2),
		asked:   map[planned]bool{{candidate: candidate{1, 1}}: true},
	}
	assert.Equal(t, []candidate{{1, 2}}, log.due(e))
}

func TestARealRunThatDroppedSeveralSuspectsDoesNotSayNoGain(t *testing.T) {
	seen := &observation{Classes: []class{{Usual: &trial.Choice{}, Candidates: []trial.Choice{{Cell: 1}, {Cell: 2}}}}}
	for suspects, want := range map[int]estimate.Conclusion{1: estimate.NoGain, 2: estimate.Inconclusive} {
		l := &segment{entry: entry{purpose: purpose{Phase: searching}, Ending: Ending{Kind: Crashed}}}
		for number := range suspects {
			l.Unfinished = append(l.Unfinished, candidate{number: 1 + number})
		}
		found := &searchFindings{study: study{seen: seen}}
		found.blame = findBlame(history{l}, true)
		assert.Len(t, found.blame.Drops, suspects)
		judgement := estimate.Conclude(false, outcome{found: found}.findDoubt())
		assert.Equal(t, want, judgement.Verdict)
	}
}
