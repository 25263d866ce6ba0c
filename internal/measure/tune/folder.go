package tune

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// A folder holds the manifest, and under launchesName a folder for each launch with its plan, switches, traces
// and output.
const (
	launchesName = "launches"
	planName     = "plan.json"
	// OutputName holds what the job printed.
	OutputName = "output.log"
)

var format = experiment.Format{ManifestName: "tune.json", Version: 2}

type phase string

const (
	observing  phase = "observe"
	searching  phase = "search"
	confirming phase = "confirm"
)

func (p phase) noun() string {
	return map[phase]string{observing: "observation", searching: "search", confirming: "confirmation"}[p]
}

type manifest struct {
	experiment.Manifest
	Command   []string `json:"command"`
	Baseline  Rules    `json:"baseline"`
	Given     *Rules   `json:"given,omitempty"`
	BaseTuner string   `json:"base_tuner,omitempty"`
	// Settings are as in the options.
	Settings map[string]string `json:"settings,omitempty"`

	// Starts counts the launches. Each has entries in Launches: one for each purpose that it served.
	Starts   int     `json:"starts,omitempty"`
	Launches []entry `json:"launches"`
	// Discarded is how many of the entries no longer count, because the tuning had to start over.
	Discarded   int          `json:"discarded,omitempty"`
	Observation *observation `json:"observation,omitempty"`
	// Retries counts the results that wanted more steps. Each makes the next run measure as much again.
	Retries int `json:"retries,omitempty"`
	// Judged is how many entries there were at the latest result. Their failures do not stop a later run.
	Judged int `json:"judged,omitempty"`
	// JudgedAt is when those launches gave their first result.
	JudgedAt time.Time `json:"judged_at,omitzero"`
	// HasOldVerdict says that the launches were judged under version 1, and are still read as they were then.
	HasOldVerdict bool `json:"has_old_verdict,omitempty"`
	// Reopenings are the times that a trial showed the observation to be too short.
	Reopenings []reopening `json:"reopenings,omitempty"`
	// Proven is the plan that keeps a job on the verdict's rules, and StartsUnder that with which a real run begins.
	// Either is nil for the baseline.
	Proven      *trial.Plan `json:"proven,omitempty"`
	StartsUnder *trial.Plan `json:"starts_under,omitempty"`
}

// An entry is what the manifest knows of a launch, or of the part of one that served a purpose.
type entry struct {
	purpose
	Launch int `json:"launch,omitempty"`
	// Joins says that the job was running before. Switches gave it this entry's plans, besides any that it began with.
	Joins    bool   `json:"joins,omitempty"`
	Switches []int  `json:"switches,omitempty"`
	Ending   Ending `json:"ending"`
}

// hasSwitch takes 0 for the plan that the launch began with.
func (e entry) hasSwitch(number int) bool {
	return number == 0 && !e.Joins || slices.Contains(e.Switches, number)
}

// A purpose is the part of the tuning that a launch belongs to.
type purpose struct {
	Phase phase `json:"phase"`
	// Stage says which process is timed; see observation.stages.
	Stage int `json:"stage,omitempty"`
	// Refines marks the round of a search that tries fewer channels on its winners.
	Refines bool `json:"refines,omitempty"`
	// BlockSteps is the length of a confirmation's blocks. Version 1 has none.
	BlockSteps int `json:"block_steps,omitempty"`
}

func (o *Options) launchDir(launch int) string {
	return filepath.Join(o.Dir, launchesName, fmt.Sprintf("%03d", launch))
}

// openFolder refuses one that holds the launches of another job or baseline. The caller closes it.
func (s *launcher) openFolder() (err error) {
	m := &s.manifest
	if s.folder, err = experiment.OpenFolder(s.Dir, format, m); err != nil {
		return err
	}
	if m.Starts == 0 {
		// Before a job could be steered, each entry was a launch.
		m.Starts = len(m.Launches)
		for i := range m.Launches {
			m.Launches[i].Launch = i + 1
		}
	}
	if m.Observation == nil && s.Command != nil {
		m.Discarded = len(m.Launches)
	}
	if difference := m.differenceFrom(s.Options); difference != "" && m.Discarded < len(m.Launches) {
		s.folder.Close()
		return s.folder.RefuseOther("a tuning with another " + difference)
	}
	if info, err := os.Stat(s.folder.Path(format.ManifestName)); err == nil && m.Judged > 0 && m.JudgedAt.IsZero() {
		m.JudgedAt = info.ModTime() // version 1 does not say
		m.HasOldVerdict = !m.hasNewLaunches() && m.Retries == 0
	}
	if m.Observation != nil && s.Given == nil && m.Observation.lacksCandidatesFor(s.MinGain) {
		fmt.Fprintln(s.Progress, "More classes of calls matter at this minimum gain, so the tuning starts over.")
		m.startOver()
	}
	if m.Observation != nil && 2*m.Observation.step() < s.StepTime {
		fmt.Fprintln(s.Progress, "The step that was observed is far below --step-time, so the tuning starts over.")
		m.startOver()
	}
	if m.Observation != nil && !maps.Equal(m.Settings, s.Settings) {
		fmt.Fprintln(s.Progress, "Other settings have won, so the search for rules starts over.")
		m.startOver()
	}
	m.Baseline, m.Given, m.BaseTuner, m.Settings = s.Baseline, s.Given, s.BaseTuner, s.Settings
	if s.Command != nil {
		m.Command = s.Command
	}
	return nil
}

// Stored reads the entries that still count.
func (s *launcher) Stored(ctx context.Context) (launches []*launchResult, err error) {
	m := &s.manifest
	for number := m.Discarded + 1; number <= len(m.Launches); number++ {
		l, err := s.reread(ctx, number)
		if err != nil {
			return nil, err
		}
		launches = append(launches, l)
	}
	// An earlier run stopped for want of some records. They have had their time.
	stillLacks := func(l *launchResult) bool { return l.number <= m.Judged && l.shortfall != nil }
	if slices.ContainsFunc(launches, stillLacks) {
		fmt.Fprintln(s.Progress, "Records of an earlier launch are still missing, so the tuning starts over.")
		m.startOver()
		launches = nil
	}
	return launches, s.folder.Save()
}

func (s *launcher) reread(ctx context.Context, number int) (*launchResult, error) {
	book, err := s.openLogbook(number)
	if err != nil {
		return nil, err
	}
	seen := s.manifest.Observation
	if book.blank.Phase == observing && seen != nil && book.blank.Stage < len(seen.stages()) {
		book.blank.hasTraces = true // and the manifest has all that they showed
		return &book.blank, nil
	}
	return book.finish(ctx, book.blank.Ending, s.waiting(), false)
}

func (m *manifest) hasNewLaunches() bool { return m.Judged < len(m.Launches) }

func (m *manifest) startOver() {
	m.Discarded, m.Observation, m.Retries, m.HasOldVerdict, m.Reopenings = len(m.Launches), nil, 0, false, nil
	m.Proven = nil
}

func (m *manifest) differenceFrom(o *Options) string {
	switch {
	// The line of a real run can differ by node and by start, so its job is known by its calls.
	case o.Command != nil && m.Command != nil && !o.KeepsRunning && !slices.Equal(o.Command, m.Command):
		return "command"
	case !slices.Equal(o.Baseline.Lines, m.Baseline.Lines):
		return "baseline"
	case o.BaseTuner != m.BaseTuner:
		return "base tuner"
	case (o.Given == nil) != (m.Given == nil), o.Given != nil && !slices.Equal(o.Given.Lines, m.Given.Lines):
		return "--rules"
	case o.Settings == nil && len(m.Settings) > 0:
		return "--try"
	}
	return ""
}

// prepare makes the entry of a new launch, and returns its number.
func (s *launcher) prepare(next task) (number int, err error) {
	m, plan := &s.manifest, next.plan
	if next.Phase != observing {
		plan = m.Observation.placeAtStart(plan, next.Stage)
	}
	m.Launches = append(m.Launches, entry{purpose: next.purpose, Launch: m.Starts + 1})
	return len(m.Launches), s.prepareLaunch(s.steered(plan))
}

// prepareLaunch makes the folder of a new launch.
func (s *launcher) prepareLaunch(plan trial.Plan) error {
	s.manifest.Starts++
	dir := s.launchDir(s.manifest.Starts)
	// A run that was killed may have left a folder that the manifest does not list.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := writePlan(dir, plan); err != nil {
		return err
	}
	return s.folder.Save()
}

func writePlan(launchDir string, plan trial.Plan) error {
	if err := os.MkdirAll(filepath.Join(launchDir, trial.RecordsFolder), 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(launchDir, planName), plan.Encode(), 0o666)
}

func (s *launcher) readEntry(number int) (*launchResult, error) {
	l, err := s.readPlans(s.manifest.Launches[number-1])
	l.number = number
	return l, err
}

// readPlans returns an entry with the pin of its launch and with its latest plan.
func (o *Options) readPlans(e entry) (*launchResult, error) {
	dir := o.launchDir(e.Launch)
	l := &launchResult{entry: e, outputPath: filepath.Join(dir, OutputName)}
	text, err := os.ReadFile(filepath.Join(dir, planName))
	if err != nil {
		return l, err
	}
	l.pin = trial.Pin(text)
	if len(e.Switches) > 0 {
		latest := trial.SwitchDir(dir, slices.Max(e.Switches))
		if text, err = os.ReadFile(filepath.Join(latest, trial.SwitchName)); err != nil {
			return l, err
		}
		err = json.Unmarshal(text, &struct{ Plan *trial.Plan }{&l.plan})
	} else if !e.Joins {
		err = json.Unmarshal(text, &l.plan)
	}
	if err != nil {
		return l, fmt.Errorf("read the plan in %s: %w", dir, err)
	}
	return l, nil
}

// openLogbook reads an entry's plan, and none of its records yet.
func (s *launcher) openLogbook(number int) (*logbook, error) {
	l, err := s.readEntry(number)
	if err != nil {
		return nil, err
	}
	return s.newLogbook(l), nil
}

func (s *launcher) newLogbook(l *launchResult) *logbook {
	records := s.OpenRecords(filepath.Join(s.launchDir(l.Launch), trial.RecordsFolder), l.plan.Timed)
	return &logbook{blank: *l, records: records, seen: s.manifest.Observation, stepLogs: map[string]*stepLog{}}
}

// save prepares the folder for the rule file, and for the next run of the command.
func (s *launcher) save(result *report.Tuning, mustStartOver bool) error {
	m := &s.manifest
	if m.hasNewLaunches() {
		m.Judged, m.JudgedAt = len(m.Launches), time.Now().Round(time.Second)
	}
	switch {
	case mustStartOver:
		m.startOver()
	case result.WantsMore && !result.Incomplete:
		m.Retries++
	}
	if result.RuleFile != "" {
		path, warnings, err := s.folder.Place(experiment.RuleFileName, result.RuleFile)
		if err != nil {
			return err
		}
		result.RulesPath, result.Warnings = path, append(result.Warnings, warnings...)
	}
	return s.folder.Save()
}
