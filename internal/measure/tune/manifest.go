package tune

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

var format = experiment.Format{ManifestName: "tune.json", Version: 3}

type phase string

const (
	observing  phase = "observe"
	searching  phase = "search"
	confirming phase = "confirm"
	rechecking phase = "recheck"
)

func (p phase) noun() string {
	return cmp.Or(map[phase]string{observing: "observation", confirming: "confirmation"}[p], string(p))
}

// A purpose is the part of the tuning that a segment belongs to.
type purpose struct {
	Phase phase `json:"phase"`
	// Stage says which process is timed; see observation.stages.
	Stage int `json:"stage,omitempty"`
	// Refines marks the round of a search that tries fewer channels on its winners.
	Refines bool `json:"refines,omitempty"`
	// BlockSteps is the length of a confirmation's first block, or of a recheck's blocks.
	BlockSteps int `json:"block_steps,omitempty"`
}

type manifest struct {
	experiment.Manifest
	// BaseTuner is the one that the folder's own rule file was measured over, for those who deploy it.
	BaseTuner string `json:"base_tuner,omitempty"`
	// Starts counts the generations of workers, and Begun the tunings.
	Starts int `json:"starts,omitempty"`
	Begun  int `json:"begun,omitempty"`
	// Tunings has one for each job and request. The one that was last taken up comes last.
	Tunings []*tuning `json:"tunings"`
	// Misses counts the launches in a row that have shown no step.
	Misses int `json:"misses,omitempty"`
	// Reopenings belong to the tuning that is to begin next.
	Reopenings []reopening `json:"reopenings,omitempty"`
	// Withdrawals hold for all tunings.
	Withdrawals withdrawals `json:"withdrawals,omitempty"`
	// Awaited is the launch that the user was asked to make, or nil.
	Awaited *awaitedLaunch `json:"awaited,omitempty"`
}

// A request is the options that make steps comparable.
type request struct {
	Command   []string          `json:"command,omitempty"`
	Baseline  Rules             `json:"baseline"`
	Given     *Rules            `json:"given,omitempty"`
	BaseTuner string            `json:"base_tuner,omitempty"`
	Settings  map[string]string `json:"settings,omitempty"`
}

// A tuning is all that is known of one job under one request.
type tuning struct {
	Number      int          `json:"number"`
	Request     request      `json:"request"`
	Observation *observation `json:"observation"`
	Segments    []entry      `json:"segments"`
	// Reopenings are the times that a trial showed an earlier observation to be too short.
	Reopenings []reopening `json:"reopenings,omitempty"`
	// Retries counts the results that wanted more steps. Each makes the next run measure as much again.
	Retries int `json:"retries,omitempty"`
	// Judged is how many segments there were at the latest result. Their failures do not stop a later run.
	Judged int `json:"judged,omitempty"`
	// Verdict is nil while more steps could change it.
	Verdict *storedVerdict `json:"verdict,omitempty"`

	// Pause is how many steps a real run is still to make before it is measured again.
	Pause float64 `json:"pause_steps,omitempty"`
	// SavedSeconds is about how much time its rules have saved real runs. LatestRecheck is a sentence on those.
	SavedSeconds  float64        `json:"saved_seconds,omitempty"`
	LatestRecheck string         `json:"latest_recheck,omitempty"`
	SlowRank      *desk.SlowRank `json:"slow_rank,omitempty"`

	// history has the segments with their findings, once the tuning has been taken up.
	history history
}

// A storedVerdict is given again without a launch.
type storedVerdict struct {
	Result   *report.Tuning `json:"result"`
	RuleFile string         `json:"rule_file"`
	At       time.Time      `json:"at"`
	Pairs    [][2]float64   `json:"pairs,omitempty"` // as in the result's Confirmation
}

func (r request) differenceFrom(o *Options) string {
	switch {
	// The line of a real run can differ by node and by start, so its job is known by its calls.
	case o.Command != nil && r.Command != nil && !o.KeepsRunning && !slices.Equal(o.Command, r.Command):
		return "another command"
	case !slices.Equal(o.Baseline.Lines, r.Baseline.Lines):
		return "another baseline"
	case o.BaseTuner != r.BaseTuner:
		return "another base tuner"
	case (o.Given == nil) != (r.Given == nil), o.Given != nil && !slices.Equal(o.Given.Lines, r.Given.Lines):
		return "another --rules"
	case !maps.Equal(o.Settings, r.Settings):
		return otherSettings
	}
	return ""
}

const otherSettings = "another --try"

// whyOutdated returns "" unless some options need the job to be observed again.
func (t *tuning) whyOutdated(o *Options) string {
	switch {
	case o.Given == nil && t.Observation.lacksCandidatesFor(o.MinGain):
		return "More classes of calls matter at this minimum gain"
	case o.Exact != nil && *o.Exact != t.Observation.IsExact:
		return "The job was tuned with another --exact"
	case 2*t.Observation.step() < o.StepTime:
		return "The step that was observed is far below --step-time"
	// The reason to ask is usually that something has changed. A real run asks only for its rules.
	case o.Given != nil && t.Verdict != nil && !o.KeepsRunning:
		return "These rules already have a verdict"
	}
	return ""
}

// tuningsFor returns those that some options could go on with.
func (m *manifest) tuningsFor(o *Options) []*tuning {
	return slices.DeleteFunc(slices.Clone(m.Tunings), func(t *tuning) bool {
		return t.Request.differenceFrom(o) != "" || t.whyOutdated(o) != ""
	})
}

func (m *manifest) addTuning(o *Options, seen *observation) *tuning {
	m.Begun++
	t := &tuning{Number: m.Begun, Observation: seen, Reopenings: m.Reopenings}
	t.Request = request{o.Command, o.Baseline, o.Given, o.BaseTuner, o.Settings}
	m.Tunings, m.Reopenings = append(m.Tunings, t), nil
	return t
}

func (m *manifest) remove(t *tuning) {
	m.Tunings = slices.DeleteFunc(m.Tunings, func(other *tuning) bool { return other == t })
}

func (t *tuning) hasProvenRules() bool {
	return t.Verdict != nil && t.Verdict.Result.Verdict == estimate.FoundRules
}

// latestProven returns nil if no tuning has found rules.
func (m *manifest) latestProven() (latest *tuning) {
	for _, t := range m.Tunings {
		if t.hasProvenRules() && (latest == nil || !t.Verdict.At.Before(latest.Verdict.At)) {
			latest = t
		}
	}
	return latest
}

func (t *tuning) addSegment(e entry, w *workers) *segment {
	e.Launch, e.Output = w.launch, w.output
	t.Segments = append(t.Segments, e)
	l := &segment{entry: e, number: len(t.Segments)}
	t.history = append(t.history, l)
	return l
}

// hasVerdictFor reports whether a stored verdict holds at the options' minimum gain too.
func (t *tuning) hasVerdictFor(o *Options) bool {
	if t.Verdict == nil {
		return false
	}
	stored := t.Verdict.Result
	if stored.IsWithdrawn {
		return true
	}
	if stored.Verdict == estimate.FoundRules && stored.Gain != nil && o.MinGain > stored.MinGain {
		return *stored.Gain >= o.MinGain
	}
	return stored.Verdict == estimate.FoundRules || o.MinGain >= stored.MinGain
}

func (t *tuning) storedResult() *report.Tuning {
	result := *t.Verdict.Result
	result.RuleFile, result.StoredAt, result.Confirmation = t.Verdict.RuleFile, t.Verdict.At, t.Verdict.Pairs
	result.Warnings = slices.Clone(result.Warnings)
	return &result
}

// judge completes a result, and notes what the next run is to do.
func (t *tuning) judge(result *report.Tuning, now time.Time) {
	for _, earlier := range t.Reopenings {
		result.Launches, result.Steps = result.Launches+earlier.Launches, result.Steps+earlier.Steps
	}
	if t.Pause = pauseAfter(result, t.Observation); result.WantsMore && t.Judged == len(t.Segments) {
		t.Pause = math.MaxInt32 // going on has found nothing more to measure
	}
	t.Judged, t.Verdict = len(t.Segments), nil
	switch {
	case result.Incomplete:
	case result.WantsMore:
		t.Retries++
	default:
		stored := *result
		stored.Warnings = slices.Clone(result.Warnings)
		t.Verdict = &storedVerdict{&stored, result.RuleFile, now.Round(time.Second), result.Confirmation}
	}
}

// validate refuses what only damage can have caused, and what would send an index out of its range.
func (m *manifest) validate() error {
	for _, t := range m.Tunings {
		if t == nil || t.Observation == nil || len(t.Segments) == 0 || t.Verdict != nil && t.Verdict.Result == nil {
			return errors.New("a tuning is incomplete")
		}
		stages := t.Observation.stages()
		isBadStage := func(s stage) bool { return s.Pattern.Marks < 1 || s.Pattern.JobSteps < 1 }
		isBadChoice := func(c trial.Choice) bool { return c.Cell < 0 || c.Cell >= config.NumCells }
		isBadClass := func(c class) bool {
			hasBadUsual := c.Usual == nil && c.Candidates != nil || c.Usual != nil && isBadChoice(*c.Usual)
			return hasBadUsual || slices.ContainsFunc(c.Candidates, isBadChoice) || c.Stage < 0 ||
				c.Stage >= len(stages)
		}
		isBadEntry := func(e entry) bool { return e.Stage < 0 || e.Stage >= len(stages) || e.BlockSteps < 0 }
		if t.Observation.StepNanos <= 0 || slices.ContainsFunc(stages, isBadStage) ||
			slices.ContainsFunc(t.Observation.Classes, isBadClass) || slices.ContainsFunc(t.Segments, isBadEntry) {
			return fmt.Errorf("tuning %d describes no job", t.Number)
		}
	}
	return nil
}
