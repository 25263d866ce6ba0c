package desk

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/jsonfile"
)

func openDesk(t *testing.T, request Request) (d *Desk, dir string) {
	dir = t.TempDir()
	require.NoError(t, request.Write(dir))
	d = Open(dir, Job{Baseline: Rules{Fingerprint: "pin"}, TakesRules: true, EarlierRequest: "earlier"}, nil)
	t.Cleanup(func() { d.Close("") })
	return d, dir
}

func TestWhichRequestsHoldForAJob(t *testing.T) {
	rules := &Rules{Lines: []string{"allreduce,0,max,tree,ll,*,*,*"}}
	for name, c := range map[string]struct {
		Request
		holds bool
	}{
		"a stop":                     {Request{ID: "new", IsStop: true}, true},
		"the stop of an earlier job": {Request{ID: "earlier", IsStop: true}, false},
		"rules for an earlier start": {Request{ID: "earlier", Rules: rules, Pin: "pin"}, true},
		"rules for another baseline": {Request{ID: "new", Rules: rules, Pin: "other"}, false},
		"a line that is no rule":     {Request{ID: "new", Rules: &Rules{Lines: []string{"rm -rf"}}, Pin: "pin"}, false},
	} {
		d, _ := openDesk(t, c.Request)
		assert.Equal(t, c.holds, d.Request().ID != "", name)
	}
}

func TestABadRequestIsAnsweredAndLeavesTheLastOneInForce(t *testing.T) {
	d, dir := openDesk(t, Request{ID: "good", Rules: &Rules{}, Pin: "pin"})
	require.NoError(t, Request{ID: "bad", Rules: &Rules{Lines: []string{"allreduce,0"}}, Pin: "pin"}.Write(dir))
	status, err := AwaitAnswer(t.Context(), dir, "bad")
	require.NoError(t, err)
	assert.Contains(t, status.Answer.Problem, "no rules")
	assert.Equal(t, "good", d.Request().ID)
}

func TestAControllerThatFellSilentCountsAsEnded(t *testing.T) {
	dir := t.TempDir()
	for silence, want := range map[time.Duration]Phase{time.Minute: Searching, time.Hour: Ended} {
		s := newStatus(Job{})
		s.Phase, s.HeardAt, s.Controller.Place = Searching, time.Now().Add(-silence), "another host"
		require.NoError(t, jsonfile.Write(filepath.Join(dir, statusName), s))
		read, err := ReadStatus(dir)
		require.NoError(t, err)
		assert.Equal(t, want, read.Phase)
	}
}

func TestOnlyAVerdictsGainOutlastsItsTuning(t *testing.T) {
	for phase, keepsGain := range map[Phase]bool{Confirming: false, Idle: true} {
		s := Status{Progress: Progress{Phase: phase, Gain: new(0.05), Margin: new(0.02)}}
		s.end("The job has ended")
		assert.Equal(t, keepsGain, s.Gain != nil, phase)
		assert.Equal(t, keepsGain, s.Activity == "The job has ended", phase)
	}
}

func TestAPhaseThatMakesNoProgressSaysWhy(t *testing.T) {
	for want, ranks := range map[string]Ranks{
		"No rank has started":     {},
		"rank 3 is missing":       {Processes: 3, Missing: "rank 3 is missing"},
		"launches no collective":  {Processes: 4, LaunchedAt: time.Now().Add(-time.Minute)},
		"no step that the tuning": {Processes: 4, LaunchedAt: time.Now()},
	} {
		s := Status{Progress: Progress{Phase: Confirming}, Ranks: ranks}
		assert.Contains(t, s.whyStalled(time.Minute), want)
		s.StepSeconds = 30
		assert.Empty(t, s.whyStalled(time.Minute), "two steps are no stall")
	}
}
