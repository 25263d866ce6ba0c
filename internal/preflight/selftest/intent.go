package selftest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// requireIntent fails the check for each rank that lacks what the shell names.
func requireIntent(t *T) {
	shell := &t.Job.Shell
	odd := keep(t.Ranks, shell.differsFrom)
	if len(odd) == 0 {
		return
	}
	t.blame(groupBy(odd, shell.describeDifference))
	switch {
	case shell.pin != "":
		t.Logf("whereas this shell pins %s", shell.pin)
	case shell.fingerprint != "":
		t.Logf("whereas this shell has %s from %s, with fallback %s",
			shell.intended(shell.asksForBase()), shell.source, shell.fallback)
	}
	adviseOnLostVariables(t, odd)
	if shell.source != "" && shell.rulesKey() == "" && slices.ContainsFunc(odd, shell.hasOtherRules) {
		t.Logf("%s depends on each rank's working directory; give %s its absolute path",
			shell.source, settings.ConfigFile.Key)
	}
}

// differsFrom judges by what a rank ends up with, because a launcher may set variables itself, and a container may
// have the same rules at another path. It includes a rank that fails its init, which a lost variable may explain.
func (s *Shell) differsFrom(r *Report) bool {
	return s.hasOtherRules(r) || s.hasOtherPin(r)
}

func (s *Shell) hasOtherPin(r *Report) bool {
	return s.pin != "" && normalPin(r.Findings.Settings[settings.Fingerprint.Key]) != s.pin
}

func (s *Shell) hasOtherFallback(r *Report) bool {
	return r.Findings.Settings[settings.Fallback.Key] != s.fallback
}

func (s *Shell) hasOtherRules(r *Report) bool {
	switch intended := s.intended(r.Findings.BaseTuner != nil); {
	case !r.Findings.Started:
		return true
	case intended != "":
		return r.Findings.Fingerprint != intended
	}
	// The shell cannot read the rules that it names. It can still tell that a rank was never told of them.
	lostRules := s.isLost(s.rulesKey(), r) && rulesKeyOf(r.Findings.Variables) == ""
	namesFallback := s.variables[settings.Fallback.Key] != ""
	return lostRules || namesFallback && s.hasOtherFallback(r)
}

// describeDifference says what a rank has instead, and why.
func (s *Shell) describeDifference(r *Report) string {
	f := r.Findings
	var facts []string
	switch {
	case !f.Started:
		facts = append(facts, "init fails")
	case s.hasOtherRules(r):
		facts = append(facts, fmt.Sprintf("the fingerprint is %s from %s", f.Fingerprint, f.Source))
		facts = append(facts, s.suspects(r)...)
	}
	if pin := f.Settings[settings.Fingerprint.Key]; pin != "" && s.hasOtherPin(r) {
		facts = append(facts, fmt.Sprintf("%s is %s", settings.Fingerprint.Key, pin))
	}
	if lost := s.lostVariables(r); lost != nil {
		facts = append(facts, didNotArrive(lost))
	}
	if facts == nil {
		return settings.Fingerprint.Key + " is not in effect"
	}
	return strings.Join(facts, "; ")
}

// suspects names what gives a rank another fingerprint, unless that is a lost variable.
func (s *Shell) suspects(r *Report) []string {
	f := r.Findings
	rankKey := rulesKeyOf(f.Variables)
	switch {
	case s.hasOtherFallback(r) && f.Variables[settings.Fallback.Key] != "":
		return []string{fmt.Sprintf("%s is %s", settings.Fallback.Key, f.Settings[settings.Fallback.Key])}
	case s.hasOtherFallback(r), !f.HasRuleFile:
		return nil
	case rankKey == settings.Rules.Key, f.Variables[rankKey] != s.variables[rankKey]:
		return []string{rankKey + " has another value there"}
	}
	path := f.Source
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Directory, path)
	}
	return []string{path + " is stale, or another file"}
}

// lostVariables returns the variables that the shell has and a rank lacks.
func (s *Shell) lostVariables(r *Report) (lost []string) {
	if !loaded(r) {
		if s.isLost(tunerlib.Key, r) {
			lost = append(lost, tunerlib.Key)
		}
		if s.libraryDir != "" && !slices.Contains(filepath.SplitList(r.Findings.LibraryPath), s.libraryDir) {
			lost = append(lost, tunerlib.LibraryPathKey)
		}
	}
	keys := []string{s.rulesKey(), settings.Fallback.Key, settings.Fingerprint.Key, settings.BaseTuner.Key}
	for _, key := range keys {
		if s.isLost(key, r) {
			lost = append(lost, key)
		}
	}
	return lost
}

func (s *Shell) isLost(key string, r *Report) bool {
	onRank := r.Findings.Variables
	return s.variables[key] != "" && onRank != nil && onRank[key] == ""
}

func didNotArrive(keys []string) string { return strings.Join(keys, ", ") + " did not arrive" }
