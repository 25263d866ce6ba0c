package experiment_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/experiment"
)

type order = experiment.Order[struct{}]

type result struct {
	setting string
	exit    experiment.Exit
}

func (r result) Exit() experiment.Exit { return r.exit }

// A script is a launcher whose launches take a minute, and end as its letters say: o for well, f for a failure and w
// for wrong values. Further launches end well.
type script struct {
	endings string
	stored  []result
	clock   time.Time
}

func (s *script) Stored(context.Context) ([]result, error) { return s.stored, nil }

func (s *script) Launch(_ context.Context, o order, allowed experiment.Allowance, history []result) (result, error) {
	exit := experiment.Exit{Took: min(time.Minute, allowed.Left), WasCutShort: allowed.Left < time.Minute}
	s.clock = s.clock.Add(exit.Took)
	if n := len(history); n < len(s.endings) && s.endings[n] != 'o' {
		exit.Failure = &experiment.Failure{HasWrongValues: s.endings[n] == 'w'}
	}
	return result{o.Settings[0], exit}, nil
}

func (s *script) resume(t *testing.T, budget time.Duration) *experiment.Experiment[struct{}, result] {
	e, err := experiment.Resume(t.Context(), s, experiment.NewBudget(budget, func() time.Time { return s.clock }))
	require.NoError(t, err)
	return e
}

func under(setting string) order {
	return order{Treatment: experiment.Treatment{Settings: []string{setting}}}
}

func TestAFailureIsBlamedByTheControl(t *testing.T) {
	for _, c := range []struct {
		tried, endings, wantLaunched string
		isBlamed, isClustersFault    bool
	}{
		{"T", "o", "T", false, false},
		{"T", "fo", "TT", false, false},
		{"T", "ffo", "TTB", true, false},
		{"T", "fffo", "TTBB", true, false},
		{"T", "ffff", "TTBB", false, true},
		{"T", "w", "T", false, false},
		{"B", "ff", "BB", false, true},
		{"B", "w", "B", false, true},
	} {
		e := (&script{endings: c.endings}).resume(t, 0)
		o := under(c.tried)
		o.Control = new(under("B"))
		_, isClustersFault := errors.AsType[*experiment.BaselineError](e.Try(t.Context(), o))
		launched := ""
		for _, l := range e.History {
			launched += l.setting
		}
		blamed := experiment.FailedTwice(e.History, func(a, b result) bool { return a.setting == b.setting })
		assert.Equal(t, c.wantLaunched, launched, c)
		assert.Equal(t, c.isBlamed, blamed != nil, c)
		assert.Equal(t, c.isClustersFault, isClustersFault, c)
	}
}

func TestADesignGetsItsLaunchesWithinTheBudget(t *testing.T) {
	const wanted, seconds = 5, time.Second
	for name, c := range map[string]struct {
		budget, reserve time.Duration
		mayBeCutShort   bool
		stored          int
		wantLaunches    int
	}{
		"no budget":              {wantLaunches: wanted},
		"whole launches":         {budget: 150 * seconds, wantLaunches: 2},
		"a part of one":          {budget: 150 * seconds, mayBeCutShort: true, wantLaunches: 3},
		"the last is cut short":  {budget: 270 * seconds, mayBeCutShort: true, wantLaunches: wanted},
		"a reserve":              {budget: 270 * seconds, reserve: time.Minute, wantLaunches: 3},
		"half is never reserved": {budget: 270 * seconds, reserve: time.Hour, wantLaunches: 2},
		"resumed":                {budget: 150 * seconds, stored: 3, wantLaunches: wanted},
		"resumed without room":   {budget: 30 * seconds, stored: 1, wantLaunches: 1},
	} {
		s := &script{}
		for range c.stored {
			s.stored = append(s.stored, result{exit: experiment.Exit{Took: time.Minute}})
		}
		e := s.resume(t, c.budget)
		err := e.Run(t.Context(), func(history []result) (*order, error) {
			if len(history) == wanted {
				return nil, nil
			}
			o := under("T")
			o.Reserve, o.MayBeCutShort = c.reserve, c.mayBeCutShort
			return &o, nil
		})
		assert.Len(t, e.History, c.wantLaunches, name)
		assert.Equal(t, c.wantLaunches < wanted, errors.Is(err, experiment.ErrOutOfTime), name)
	}
}

func TestBlame(t *testing.T) {
	// The events are c for cleared, a for accused and A for accused with certainty.
	for events, want := range map[string]struct {
		blamedAt  int
		isDoubted bool
	}{
		"a": {-1, true}, "aa": {1, true}, "A": {0, true}, "aaa": {1, true},
		"aca": {-1, false}, "caa": {2, false}, "caca": {3, false},
	} {
		var s experiment.Blame[string, int]
		blamedAt := -1
		for i, event := range events {
			if event == 'c' {
				s.Clear("x")
			} else {
				s.Accuse(experiment.Drop[string, int]{Candidate: "x", Launch: i}, event == 'A')
			}
		}
		for _, d := range s.Drops {
			blamedAt = d.Launch
		}
		assert.Equal(t, want.blamedAt, blamedAt, events)
		assert.Equal(t, want.isDoubted, s.Doubts("x"), events)
	}
}
