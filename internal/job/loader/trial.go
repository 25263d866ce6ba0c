package loader

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/tunerlib"
)

// A Trial is a plan that this process has read.
type Trial struct {
	*trial.Plan
	Path, Pin string
	// Dir is the folder of the plan's file, as an absolute path.
	Dir string

	// These are the plan's rule sets, parsed. AlternativePolicy is nil if it has no alternative.
	BaselinePolicy, AlternativePolicy *Policy
}

// Trial returns the plan that this process runs, or nil if it has none. It reads the file once, so that an edit
// during a job cannot split its ranks. An error is a *Failure.
func (l *Loader) Trial() (*Trial, error) {
	if l.trial != nil {
		return l.trial, nil
	}
	path := l.Settings.Read(settings.Plan).Text
	if path == "" {
		return nil, nil
	}
	found, err := readTrial(path)
	if err != nil {
		return nil, unusablePlan(path, err)
	}
	pinned, err := l.pin()
	if err != nil {
		return nil, err
	}
	if pinned != found.Pin {
		return nil, planMismatch(pinned, found)
	}
	l.trial = found
	return found, nil
}

// policyOfTrial holds a rank to the plan's word on the base tuner, as a pin does without a plan.
func (l *Loader) policyOfTrial(planned *Trial, base *tunerlib.Base) (*Policy, error) {
	if planned.HasBaseTuner != (base != nil) {
		return nil, baseMismatch("the plan is for ranks", planned.HasBaseTuner, l.describeBase(base))
	}
	planned.BaselinePolicy.BaseTuner = base
	return planned.BaselinePolicy, nil
}

func readTrial(path string) (*Trial, error) {
	contents, err := readPlanFile(path)
	if err != nil {
		return nil, err
	}
	plan, err := trial.Decode(contents)
	if err != nil {
		return nil, err
	}
	found := &Trial{Plan: plan, Path: path, Pin: trial.Pin(contents), Dir: filepath.Dir(absolute(path))}
	found.BaselinePolicy, err = found.policyOf(plan.Baseline, "baseline")
	if err == nil && plan.Alternative != nil {
		found.AlternativePolicy, err = found.policyOf(*plan.Alternative, "alternative")
	}
	return found, err
}

// ReadSwitch returns a switch that is proposed to the trial's job, and the policy of its alternative if it has one.
func (t *Trial) ReadSwitch(number int) (proposed *trial.Switch, alternative *Policy, err error) {
	contents, err := readPlanFile(filepath.Join(trial.SwitchDir(t.Dir, number), trial.SwitchName))
	if err != nil {
		return nil, nil, err
	}
	proposed, err = trial.DecodeSwitch(contents)
	if err == nil && proposed.Plan.Alternative != nil {
		alternative, err = t.policyOf(*proposed.Plan.Alternative, "alternative")
	}
	return proposed, alternative, err
}

func readPlanFile(path string) ([]byte, error) {
	// Opening a FIFO would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > trial.MaxFileBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", trial.MaxFileBytes>>20)
	}
	return os.ReadFile(path)
}

func (t *Trial) policyOf(rules trial.RuleSet, role string) (*Policy, error) {
	file, err := config.Parse(fmt.Sprintf("the %s of %s", role, t.Path), []byte(rules.Rules))
	if err != nil {
		return nil, err
	}
	fallback, _ := config.ParseFallback(rules.Fallback) // Decode has checked it
	return &Policy{File: file, Fallback: fallback, Fingerprint: t.Pin, Trial: t}, nil
}
