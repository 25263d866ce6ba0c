package desk

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/control/lease"
	"gotuner/internal/text/safetext"
)

const (
	statusName    = "status.json"
	statusVersion = 1

	// A controller counts as gone once its status is this old, which allows for a slow folder and for clocks that
	// differ.
	longestSilence = 2 * time.Minute
	// mostRulesShown keeps the status small. The folder has the whole text.
	mostRulesShown = 20
)

// A Phase is what a controller is doing.
type Phase string

// The phases.
const (
	Observing  Phase = "observe"
	Searching  Phase = "search"
	Confirming Phase = "confirm"
	Rechecking Phase = "recheck"
	Idle       Phase = "idle"
	Ended      Phase = "ended"
)

// Phases lists them all.
var Phases = []Phase{Observing, Searching, Confirming, Rechecking, Idle, Ended}

// Progress is how far a phase has come.
type Progress struct {
	Phase Phase `json:"phase"`
	// Activity is for people, and changes whenever the phase gets on.
	Activity string   `json:"activity"`
	OnTrial  []string `json:"on_trial,omitempty"`
	// Gain and Margin are shares of the baseline's time, or nil while they are unknown.
	Gain   *float64 `json:"gain"`
	Margin *float64 `json:"margin"`
	// SecondsLeft is about how long a verdict will take at least, or 0.
	SecondsLeft float64 `json:"seconds_left,omitempty"`
}

// A Status is all that a controller says of its job.
type Status struct {
	Version int `json:"version"`
	Progress
	// Stalled says why the phase makes no progress, or is "".
	Stalled string `json:"stalled,omitempty"`

	// IsLaunching says that whole launches are compared, whose ranks the controller does not follow.
	IsLaunching bool `json:"whole_launches,omitempty"`

	Job
	InForce Rules `json:"in_force"`

	StepSeconds  float64 `json:"step_seconds,omitempty"`
	LostSeconds  float64 `json:"lost_seconds"`
	SavedSeconds float64 `json:"saved_seconds"`

	Ranks    Ranks     `json:"ranks"`
	SlowRank *SlowRank `json:"slow_rank,omitempty"`

	Controller lease.Process `json:"controller"`
	HeardAt    time.Time     `json:"controller_heard_at"`
	// Answer is to the latest request that the controller has dealt with.
	Answer Answer `json:"answer,omitzero"`
}

// A Job is what a controller knows of its job from the start.
type Job struct {
	// Baseline is what the ranks start under. Its fingerprint is their pin.
	Baseline  Rules  `json:"baseline"`
	Fallback  string `json:"fallback"`
	BaseTuner string `json:"base_tuner,omitempty"`
	// TakesRules says that the user may apply rules to it.
	TakesRules bool `json:"takes_rules"`
	// EarlierRequest is the ID of the request that was in the folder before. A stop holds for no later job.
	EarlierRequest string `json:"earlier_request,omitempty"`
}

// Rules are a whole policy, which ends with a catch-all.
type Rules struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
	// Count leaves out the catch-all, and the rules that ask NCCL for nothing. In a status, Lines has only the first of
	// the others, and Otherwise is what the catch-all asks for, if anything.
	Count     int      `json:"count"`
	Lines     []string `json:"lines"`
	Otherwise string   `json:"otherwise,omitempty"`
}

// Text returns them as a rule file.
func (r Rules) Text() string { return strings.Join(r.Lines, "\n") + "\n" }

func (r Rules) summary() Rules {
	short := Rules{Name: r.Name, Fingerprint: r.Fingerprint, Lines: []string{}}
	file, err := config.Parse("", []byte(r.Text()))
	if err != nil {
		return short // the lines were written from rules
	}
	for i, rule := range file.Rules {
		if rule.Choice.AsksNothing() {
			continue
		}
		if i == len(file.Rules)-1 {
			short.Otherwise = rule.Choice.String()
			break
		}
		if short.Count++; short.Count <= mostRulesShown {
			short.Lines = append(short.Lines, rule.String())
		}
	}
	return short
}

// Ranks sums up the job's side.
type Ranks struct {
	Processes int `json:"processes"`
	// Missing and Late are sentences that name such ranks, or "".
	Missing string `json:"missing,omitempty"`
	Late    string `json:"late,omitempty"`
	// HeardAt is the time of the latest record, and LaunchedAt that of the latest collective.
	HeardAt    time.Time `json:"heard_at,omitzero"`
	LaunchedAt time.Time `json:"launched_at,omitzero"`
	// CapturedCalls are in CUDA graphs, which no switch reaches.
	CapturedCalls uint64 `json:"captured_calls,omitempty"`
}

// A SlowRank is one that the others clearly wait for.
type SlowRank struct {
	// Rank is its number in its largest communicator.
	Rank int    `json:"rank"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Cost is the share of the job's time in which all other ranks of a communicator wait for it.
	Cost float64 `json:"cost"`
}

func (r *SlowRank) String() string {
	return fmt.Sprintf("Rank %d (process %d on %s) arrives last at its collectives, which costs about %.0f%% of the "+
		"job's time. No rule can help with that.", r.Rank, r.PID, safetext.Printable(r.Host), 100*r.Cost)
}

// ReadStatus returns what a folder's controller last said. The phase is Ended if that has died since.
func ReadStatus(dir string) (*Status, error) {
	var s Status
	if err := readVersioned(filepath.Join(dir, statusName), statusVersion, &s); err != nil {
		return nil, err
	}
	if s.Phase != Ended && (s.Controller.IsGone() || time.Since(s.HeardAt) > longestSilence) {
		s.end("The controller is gone, so nothing steers the job, if that still runs")
	}
	return &s, nil
}

// end drops the figures of a tuning that was still going on, which could otherwise pass for its result.
func (s *Status) end(activity string) {
	if s.Phase == Searching || s.Phase == Confirming {
		activity, s.Gain, s.Margin = activity+". There is no verdict yet", nil, nil
	}
	s.Phase, s.Activity, s.OnTrial, s.SecondsLeft, s.Stalled = Ended, activity, nil, 0, ""
}

// whyStalled explains a phase that has not got on for some time, unless that is still usual.
func (s *Status) whyStalled(still time.Duration) string {
	const leastStall, stepsPerStall = 30 * time.Second, 3
	usual := max(leastStall, time.Duration(stepsPerStall*s.StepSeconds*float64(time.Second)))
	if s.Phase == Idle || s.IsLaunching || still < usual {
		return ""
	}
	why := "The job makes calls, but no step that the tuning can use."
	switch {
	case s.Ranks.Processes == 0:
		why = "No rank has started NCCL yet."
	case s.Ranks.Missing+s.Ranks.Late != "":
		why = cmp.Or(s.Ranks.Missing, s.Ranks.Late)
	case time.Since(s.Ranks.LaunchedAt) > usual/2:
		why = "The job launches no collective: it may be loading, saving or hung."
	}
	return fmt.Sprintf("No progress for %s. %s", still.Round(time.Second), why)
}
