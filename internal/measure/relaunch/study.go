package relaunch

import (
	"slices"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
)

// A change is one rule or one setting. A launch has at most one change of each subject.
type change struct {
	Subject string `json:"subject"` // a class of calls, or a variable
	Name    string `json:"name"`    // for people
	// Rules go before the baseline's. A Setting is NAME=value. A change has one of the two.
	Rules   []string `json:"rules,omitempty"`
	Setting string   `json:"setting,omitempty"`
}

// A mix is the changes of a launch, by their ascending indexes. The baseline has none.
type mix []int

func (m mix) with(more ...int) mix { return slices.Sorted(slices.Values(slices.Concat(m, more))) }

// without returns nil if nothing is left.
func (m mix) without(some []int) (rest mix) {
	for _, change := range m {
		if !slices.Contains(some, change) {
			rest = append(rest, change)
		}
	}
	return rest
}

type phase string

const (
	surveying  phase = "survey"
	searching  phase = "search"
	confirming phase = "confirmation"
)

// A task is what an order launches.
type task struct {
	Phase phase `json:"phase"`
	Mix   mix   `json:"changes,omitempty"`
}

type (
	order      = experiment.Order[task]
	comparison = experiment.Experiment[task, *launchResult]
)

// A study is what the designs go by.
type study struct {
	changes []change
	history []*launchResult
	blame   blame
	minGain float64
	guards  []string // their patterns
	// runs is how many runs of the command have asked for launches. Each wants as many again.
	runs int
	// isGiven says that the only change is the user's rule file.
	isGiven bool
}

func (s *launcher) study(h []*launchResult) study {
	m := &s.manifest
	return study{
		changes: m.Survey.Changes, history: h, blame: findBlame(h),
		minGain: s.MinGain, guards: m.Request.Guards, runs: 1 + m.Retries, isGiven: s.Given != nil,
	}
}

// newOrder returns a launch whose failure is to be checked against the baseline.
func (s study) newOrder(p phase, changes mix) *order {
	next := &order{Task: task{p, changes}, Control: &order{Task: task{Phase: p}}}
	next.Treatment = treatmentOf(s.changes, changes)
	return next
}

// subjects returns the changes that are not dropped, grouped by their subject.
func (s study) subjects() (subjects [][]int) {
	for i, c := range s.changes {
		if s.blame.IsDropped(i) {
			continue
		}
		at := slices.IndexFunc(subjects, func(others []int) bool { return s.changes[others[0]].Subject == c.Subject })
		if at < 0 {
			at, subjects = len(subjects), append(subjects, nil)
		}
		subjects[at] = append(subjects[at], i)
	}
	return subjects
}

func (s study) believe() estimate.Belief {
	var runs []estimate.Run
	for _, l := range s.history {
		if l.Time > 0 {
			runs = append(runs, estimate.Run{Time: l.Time, Treatments: l.Mix.without(l.Overridden)})
		}
	}
	return estimate.Believe(runs, len(s.changes))
}
