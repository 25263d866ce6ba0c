package relaunch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"gotuner/internal/control"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
)

// kind names the manifest, and the folder that has each launch's rules and output. Package tune may keep its own files
// beside them, and so may the launches that stand in for that.
func (o *Options) kind() string {
	if o.standsIn {
		return "rule-launches"
	}
	return "whole-launches"
}

func (o *Options) format() experiment.Format {
	return experiment.Format{ManifestName: o.kind() + ".json", Version: 1}
}

type manifest struct {
	experiment.Manifest
	Request request `json:"request"`
	// ByName says that NCCL did not load the plugin by its path.
	ByName   bool            `json:"by_name,omitempty"`
	Survey   *survey         `json:"survey,omitempty"`
	Launches []*launchResult `json:"launches"`
	// Proposal is nil while the search goes on.
	Proposal *proposal `json:"proposal,omitempty"`
	// Retries counts the results that wanted more launches.
	Retries int `json:"retries,omitempty"`
	// JudgedAt is when these launches first gave their verdict.
	JudgedAt time.Time `json:"judged_at,omitzero"`
}

// A request is all that makes launches comparable. Each field's name ends "a tuning with another".
type request struct {
	Command   []string `json:"command"`
	Baseline  []string `json:"baseline"`
	BaseTuner string   `json:"base_tuner,omitempty"`
	Given     []string `json:"given,omitempty"`
	Metric    string   `json:"metric,omitempty"`
	Maximize  bool     `json:"maximize,omitempty"`
	Guards    []string `json:"guards,omitempty"`
	Tries     []Try    `json:"tries,omitempty"`
	Defaults  bool     `json:"try_defaults,omitempty"`
	Exact     *bool    `json:"exact,omitempty"`
	// Settings were proven before. If others win, the launches start over.
	Settings map[string]string `json:"settings,omitempty"`
}

func (o *Options) request() request {
	r := request{
		Command: o.Command, Baseline: o.Baseline.Lines, BaseTuner: o.BaseTuner,
		Tries: o.Tries, Defaults: o.TriesDefaults, Exact: o.Exact, Settings: o.Settings,
	}
	if o.Given != nil {
		r.Given = o.Given.Lines
	}
	if o.Metric != nil {
		r.Metric, r.Maximize = o.Metric.Pattern.String(), o.Metric.Maximize
		for _, guard := range o.Metric.Guards {
			r.Guards = append(r.Guards, guard.String())
		}
	}
	return r
}

// flags returns those that ask for a comparison of whole launches.
func (r request) flags() []string {
	flags := []string{"--metric", r.Metric}
	if r.Maximize {
		flags = append(flags, "--maximize")
	}
	for _, guard := range r.Guards {
		flags = append(flags, "--guard", guard)
	}
	for _, try := range r.Tries {
		flags = append(flags, "--try", try.String())
	}
	if r.Defaults {
		flags = append(flags, "--try-defaults")
	}
	return flags
}

func (r request) differenceFrom(other request) string {
	for _, part := range []struct {
		name       string
		own, other any
	}{
		{"command", r.Command, other.Command},
		{"baseline", r.Baseline, other.Baseline},
		{"base tuner", r.BaseTuner, other.BaseTuner},
		{"--rules", r.Given, other.Given},
		{"--metric", r.Metric, other.Metric},
		{"--maximize", r.Maximize, other.Maximize},
		{"--guard", r.Guards, other.Guards},
		{"--try", r.Tries, other.Tries},
		{"--try-defaults", r.Defaults, other.Defaults},
		{"--exact", r.Exact, other.Exact},
	} {
		if !reflect.DeepEqual(part.own, part.other) {
			return part.name
		}
	}
	return ""
}

// A launchResult is what one launch showed.
type launchResult struct {
	task
	Number int           `json:"number"`
	Took   time.Duration `json:"took_ns"`
	// Time is the figure, or its inverse if higher is better. It is 0 after a failure.
	Time float64 `json:"time,omitempty"`
	// Resolution is the step of the figure's last digit, as a share of it.
	Resolution float64   `json:"resolution,omitempty"`
	Guards     []float64 `json:"guards,omitempty"`
	Health     *health   `json:"health,omitempty"`
	Failure    string    `json:"failure,omitempty"`
	// IsBroken says that the job ran to its end, and that the failure is in what it printed.
	IsBroken bool        `json:"is_broken,omitempty"`
	Tail     launch.Tail `json:"tail,omitempty"` // of the output of a failure
	// Overridden are the settings that the job replaced with its own value.
	Overridden mix `json:"overridden,omitempty"`

	outputPath string
}

func (l *launchResult) Exit() experiment.Exit {
	exit := experiment.Exit{Took: l.Took}
	if l.Failure != "" {
		exit.Failure = &experiment.Failure{Message: l.Failure, Output: l.outputPath, Tail: l.Tail}
	}
	return exit
}

// openFolder refuses one that holds the launches of another request. The caller closes it.
func (s *launcher) openFolder() (err error) {
	m := &s.manifest
	if err := control.MakePrivate(s.Dir); err != nil {
		return err
	}
	if s.folder, err = experiment.OpenFolder(s.Dir, s.format(), m); err != nil {
		return err
	}
	if m.Survey == nil || s.standsIn && !maps.Equal(m.Request.Settings, s.Settings) {
		*m = manifest{Manifest: m.Manifest, Request: s.request()}
	}
	if difference := m.Request.differenceFrom(s.request()); difference != "" {
		s.folder.Close()
		return s.folder.RefuseOther("a tuning with another " + difference)
	}
	return nil
}

// askForStoredFlags tells a user who left out the flags of a tuning by --metric what they were.
// It returns nil if the folder holds no such tuning.
func askForStoredFlags(dir string) error {
	var stored manifest
	err := experiment.ReadManifest(dir, (&Options{}).format(), &stored)
	if isByMetric := err == nil && stored.Request.Metric != ""; !isByMetric {
		return nil
	}
	return fmt.Errorf(
		"%s holds a tuning by the job's own figure. Give its flags again to see its result or go on: %s. "+
			"For another tuning, choose another --out",
		dir,
		launch.Quote(stored.Request.flags()),
	)
}

func (s *launcher) launchDir(number int) string {
	return s.folder.Path(s.kind(), fmt.Sprintf("%03d", number))
}

// Stored returns the launches of earlier runs.
func (s *launcher) Stored(context.Context) ([]*launchResult, error) {
	for _, l := range s.manifest.Launches {
		l.outputPath = filepath.Join(s.launchDir(l.Number), tune.OutputName)
	}
	return slices.Clone(s.manifest.Launches), s.folder.Save()
}

// save prepares the folder for the result's files.
func (s *launcher) save(result *report.Tuning) error {
	place := func(name, text string) (string, error) {
		path, warnings, err := s.folder.Place(name, text)
		result.Warnings = append(result.Warnings, warnings...)
		return path, err
	}
	var rulesErr, settingsErr error
	if result.RuleFile != "" && !s.standsIn {
		result.SettingsPath, settingsErr = place(experiment.SettingsName, report.SettingsFile(result))
	}
	// Otherwise the search for rules is still to come, and writes that file.
	if result.RuleFile != "" && s.triesRules() {
		result.RulesPath, rulesErr = place(experiment.RuleFileName, result.RuleFile)
	}
	return cmp.Or(rulesErr, settingsErr, s.folder.Save())
}
