package tune

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/job/trace"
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
