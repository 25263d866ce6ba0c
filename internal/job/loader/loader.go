// Package loader decides, when a communicator starts, which rules this process runs and whether it may run at all.
//
// Load warns of doubtful settings, reads the rules (source.go), and joins them with the fallback and any base tuner
// (base.go) as a Policy. It then applies the two checks that can stop a rank: strict mode and the pinned fingerprint
// (failure.go).
package loader

import (
	"fmt"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/match"
)

// A Policy is everything that decides. Equal policies are the same pointer.
type Policy struct {
	*config.File // empty if there is no rule file
	Fallback     config.Fallback
	BaseTuner    *tunerlib.Base // or nil
	Fingerprint  string

	// MeasuredUnder has the releases that the file's comments name.
	MeasuredUnder []string
	// MeasuredFor has the shapes that they name.
	MeasuredFor []match.Comm
}

// HasRuleFile reports whether the rules came from anywhere. Rules in a variable count as a file.
func (p *Policy) HasRuleFile() bool { return !isAbsent(p.File) }

// Source names where the rules came from, for people.
func (p *Policy) Source() string {
	if !p.HasRuleFile() {
		return "no rule file"
	}
	return p.Name
}

// A Loader remembers what a process has read and said. The zero value is ready; it is not safe for concurrent use.
type Loader struct {
	Settings settings.Registry

	files    map[sourceKey]*config.File
	policies map[policyKey]*Policy
	bases    map[string]*tunerlib.Base // by the setting's value
	warned   map[string]bool
	warnings []record.Warning // not yet taken
}

type policyKey struct {
	file     *config.File
	fallback config.Fallback
	base     *tunerlib.Base
}

// Load returns the policy for a new communicator. An error is a *Failure, and means that the rank must not join.
func (l *Loader) Load() (*Policy, error) {
	if l.files == nil {
		l.setUp()
	}
	for _, problem := range l.Settings.Problems() {
		l.Warn(record.AboutSettings, problem)
	}
	base, err := l.BaseTuner()
	if err != nil {
		return nil, err
	}
	file, err := l.ruleFile()
	if err != nil {
		return nil, unreadableRules(err)
	}
	policy := l.policyFor(file, base)
	if file.BadLines > 0 && l.Settings.Read(settings.Strict).Bool() {
		return nil, badLines(file)
	}
	if err := l.checkPin(policy); err != nil {
		return nil, err
	}
	return policy, nil
}

// setUp does what only a process's first Load needs.
func (l *Loader) setUp() {
	l.files = map[sourceKey]*config.File{}
	l.policies = map[policyKey]*Policy{}
	for _, problem := range settings.Misspelt() {
		l.Warn(record.AboutSettings, problem)
	}
}

func (l *Loader) policyFor(file *config.File, base *tunerlib.Base) *Policy {
	fallback := l.Settings.ReadFallback()
	key := policyKey{file, fallback, base}
	if policy := l.policies[key]; policy != nil {
		return policy
	}
	lines := LinesOf(file.Name, l.Settings.Read(settings.Rules).Text)
	policy := &Policy{File: file, Fallback: fallback, BaseTuner: base, MeasuredUnder: measuredUnder(file, lines)}
	policy.MeasuredFor = origin.Shapes(origin.Find(lines))
	policy.Fingerprint = config.Pin(file.Rules, fallback, base != nil)
	l.policies[key] = policy
	l.warnOfRules(policy)
	l.warnOfIdleBase(policy)
	l.warnOfSettings(file, lines)
	return policy
}

func (l *Loader) warnOfRules(policy *Policy) {
	for _, problem := range policy.Problems {
		l.Warn(record.AboutRules, describe(policy.File, problem))
	}
	consequence := fmt.Sprintf("so every collective gets the fallback, %s", policy.Fallback)
	switch {
	case !policy.HasRuleFile():
		l.Warn(record.AboutNoRuleFile, fmt.Sprintf("no rules: %s is unset and there is no ./%s, %s",
			settings.ConfigFile.Key, DefaultFile, consequence))
	case len(policy.Rules) == 0 && policy.Fallback == config.FallbackRingSimple:
		l.Warn(record.AboutRules, fmt.Sprintf("%s holds no rules, %s", policy.Name, consequence))
	}
}

func (l *Loader) checkPin(policy *Policy) error {
	pinned, err := l.pin()
	switch {
	case err != nil:
		return err
	case pinned != "" && pinned != policy.Fingerprint:
		return l.explainMismatch(pinned, policy)
	case pinned == "" && l.Settings.Read(settings.Fingerprint).Set:
		l.Warn(record.AboutSettings, settings.Fingerprint.Key+" is set but empty, so the rules are not pinned")
	}
	return nil
}

func (l *Loader) explainMismatch(pinned string, policy *Policy) *Failure {
	differsOnlyInBase := pinned == config.WithBaseTuner(policy.Fingerprint) ||
		config.WithBaseTuner(pinned) == policy.Fingerprint
	if differsOnlyInBase {
		pin := fmt.Sprintf("%s pins these rules", settings.Fingerprint.Key)
		return baseMismatch(pin, policy.BaseTuner == nil, l.describeBase(policy.BaseTuner))
	}
	return pinMismatch(pinned, policy)
}

// pin returns the pinned fingerprint, or "" if there is none.
func (l *Loader) pin() (string, error) {
	text := l.Settings.Read(settings.Fingerprint).Text
	if text == "" {
		return "", nil
	}
	pinned := strings.ToLower(strings.TrimSpace(text))
	isHexadecimal := strings.Trim(pinned, "0123456789abcdef") == ""
	if !isHexadecimal || len(pinned) != config.FingerprintDigits {
		return "", malformedPin(text)
	}
	return pinned, nil
}
