package tune

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gotuner/internal/job/trial"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/outdir"
)

// A folder holds the manifest, and under launchesName a folder for each launch with its plan, traces and output.
const (
	manifestName  = "tune.json"
	launchesName  = "launches"
	planName      = "plan.json"
	outputName    = "output.log"
	formatVersion = 2
)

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
	Version   int      `json:"version"`
	Command   []string `json:"command"`
	Baseline  Rules    `json:"baseline"`
	Given     *Rules   `json:"given,omitempty"`
	BaseTuner string   `json:"base_tuner,omitempty"`

	Launches []entry `json:"launches"`
	// Discarded is how many of the launches no longer count, because the tuning had to start over.
	Discarded   int          `json:"discarded,omitempty"`
	Observation *observation `json:"observation,omitempty"`
	// Retries counts the inconclusive results. Each makes the next run measure as much again.
	Retries int `json:"retries,omitempty"`
	// Judged is how many launches there were at the latest result. Their failures do not stop a later run.
	Judged    int            `json:"judged,omitempty"`
	RuleFiles outdir.Written `json:"rule_files,omitempty"`
}

// An entry is what the manifest knows of a launch.
type entry struct {
	Phase  phase  `json:"phase"`
	Ending Ending `json:"ending"`
}

func (t *tuner) launchDir(number int) string {
	return filepath.Join(t.Dir, launchesName, fmt.Sprintf("%03d", number))
}

func (t *tuner) saveManifest() error {
	return outdir.WriteManifest(filepath.Join(t.Dir, manifestName), t.manifest)
}

// resume reads the folder, and refuses one that holds the launches of another job or baseline.
func (t *tuner) resume(ctx context.Context) error {
	m := &t.manifest
	if err := outdir.ReadManifest(filepath.Join(t.Dir, manifestName), formatVersion, m); err != nil {
		return err
	}
	if m.Observation == nil && t.Command != nil {
		m.Discarded = len(m.Launches)
	}
	if m.Discarded < len(m.Launches) {
		if difference := t.differenceFromManifest(); difference != "" {
			return fmt.Errorf("%s holds a tuning with another %s (see %s); choose another --out",
				t.Dir, difference, manifestName)
		}
	}
	m.Version, m.Baseline, m.Given, m.BaseTuner = formatVersion, t.Baseline, t.Given, t.BaseTuner
	if t.Command != nil {
		m.Command = t.Command
	}
	for number := m.Discarded + 1; number <= len(m.Launches); number++ {
		if err := t.reread(ctx, number); err != nil {
			return err
		}
	}
	// An earlier run stopped for want of some records. They have had their time.
	stillLacks := func(l *launched) bool { return l.number <= m.Judged && l.shortfall != nil }
	if slices.ContainsFunc(t.launches, stillLacks) {
		fmt.Fprintln(t.Progress, "Records of an earlier launch are still missing, so the tuning starts over.")
		m.startOver()
		t.launches = nil
	}
	return t.saveManifest()
}

func (t *tuner) reread(ctx context.Context, number int) error {
	book, err := t.openLogbook(number)
	if err != nil {
		return err
	}
	if book.blank.Phase == observing && t.manifest.Observation != nil {
		t.launches = append(t.launches, &book.blank) // the manifest has all that it showed
		return nil
	}
	return t.addLaunch(ctx, book, book.blank.Ending, false)
}

func (m *manifest) startOver() { m.Discarded, m.Observation, m.Retries = len(m.Launches), nil, 0 }

func (t *tuner) differenceFromManifest() string {
	m := &t.manifest
	switch {
	case t.Command != nil && m.Command != nil && !slices.Equal(t.Command, m.Command):
		return "command"
	case !slices.Equal(t.Baseline.Lines, m.Baseline.Lines):
		return "baseline"
	case t.BaseTuner != m.BaseTuner:
		return "base tuner"
	case (t.Given == nil) != (m.Given == nil), t.Given != nil && !slices.Equal(t.Given.Lines, m.Given.Lines):
		return "--rules"
	}
	return ""
}

// prepare writes a launch's plan, and returns its number.
func (t *tuner) prepare(next *order) (number int, err error) {
	t.manifest.Launches = append(t.manifest.Launches, entry{Phase: next.phase})
	number = len(t.manifest.Launches)
	dir := t.launchDir(number)
	// A run that was killed may have left a folder that the manifest does not list.
	if err := os.RemoveAll(dir); err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Join(dir, trial.RecordsFolder), 0o777); err != nil {
		return 0, err
	}
	if err := os.WriteFile(filepath.Join(dir, planName), next.plan.Encode(), 0o666); err != nil {
		return 0, err
	}
	return number, t.saveManifest()
}

// openLogbook reads a launch's plan, and none of its records yet.
func (t *tuner) openLogbook(number int) (*logbook, error) {
	dir := t.launchDir(number)
	l := launched{entry: t.manifest.Launches[number-1], number: number, outputPath: filepath.Join(dir, outputName)}
	text, err := os.ReadFile(filepath.Join(dir, planName))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &l.plan); err != nil {
		return nil, fmt.Errorf("read the plan in %s: %w", dir, err)
	}
	l.pin = trial.Pin(text)
	records := t.OpenRecords(filepath.Join(dir, trial.RecordsFolder))
	return &logbook{blank: l, records: records, seen: t.manifest.Observation, histories: map[string]*history{}}, nil
}

// conclude prepares the folder for the rule file, and for the next run of the command.
func (t *tuner) conclude(result *Result) error {
	m := &t.manifest
	m.Judged = len(m.Launches)
	switch {
	case result.mustStartOver:
		m.startOver()
	case result.Verdict == optimize.Inconclusive && !result.Incomplete:
		m.Retries++
	}
	if result.RuleFile != "" {
		path, warning, err := m.RuleFiles.Place(t.Dir, result.RuleFile)
		if err != nil {
			return err
		}
		result.RulesPath = path
		if warning != "" {
			result.Warnings = append(result.Warnings, warning)
		}
	}
	return t.saveManifest()
}
