// Package loader decides, when a communicator starts, which rules this process runs and whether it may run at all.
package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/text/safetext"
)

// DefaultFile is read from the working directory when no file is named.
const DefaultFile = "nccl_tuner.conf"

// A Policy is everything that decides. Equal policies are the same pointer.
type Policy struct {
	*config.File // its Name is empty if there is no rule file
	Fallback     config.Fallback
	Fingerprint  string
}

// A Loader remembers what a process has read and said. The zero value is ready; it is not safe for concurrent use.
type Loader struct {
	Settings settings.Registry

	files    map[string]*config.File // by inline text, by path as named, and by absolute path
	policies map[policyKey]*Policy
	warned   map[string]bool
	warnings []string // not yet taken
}

type policyKey struct {
	file     *config.File
	fallback config.Fallback
}

// Load returns the policy for a new communicator. An error means that the rank must not join the job.
func (l *Loader) Load() (*Policy, error) {
	if l.files == nil {
		l.files, l.policies = map[string]*config.File{}, map[policyKey]*Policy{}
		for _, problem := range settings.Misspelt() {
			l.Warn(problem)
		}
	}
	for _, setting := range settings.All() {
		if problem := l.Settings.Read(setting).Problem; problem != "" {
			l.Warn(problem)
		}
	}
	file, err := l.ruleFile()
	if err != nil {
		return nil, fmt.Errorf("cannot read the rules on host %s: %w; other ranks may have them, and ranks that disagree hang or return wrong sums", hostname(), err)
	}
	policy := l.policyFor(file)
	if file.BadLines > 0 && l.Settings.Read(settings.Strict).Bool() {
		return nil, fmt.Errorf("%s; stopping, because %s is on and the rules have %s",
			describe(file, file.Problems[0]), settings.Strict.Key, plural.Count(file.BadLines, "bad line"))
	}
	if err := l.checkPin(policy); err != nil {
		return nil, err
	}
	return policy, nil
}

// ruleFile reads each source once, so that an edit during a job cannot split its ranks.
func (l *Loader) ruleFile() (*config.File, error) {
	if inline := l.Settings.Read(settings.Rules).Text; inline != "" {
		// No path holds a NUL, so this key is no file's.
		return l.cached(false, func() (*config.File, error) { return config.ParseInline(settings.Rules.Key, inline) }, "\x00"+inline)
	}
	reread := settings.CacheDisabled(settings.ConfigFile)
	path := l.Settings.Read(settings.ConfigFile).Text
	if path != "" {
		return l.cached(reread, func() (*config.File, error) { return config.Read(path) }, path, absolute(path))
	}
	return l.cached(reread, func() (*config.File, error) {
		if _, err := os.Lstat(DefaultFile); errors.Is(err, fs.ErrNotExist) {
			return &config.File{}, nil
		}
		return config.Read("./" + DefaultFile)
	}, "", absolute(DefaultFile))
}

// cached returns the file that one of its keys is known by, or reads it.
func (l *Loader) cached(reread bool, read func() (*config.File, error), keys ...string) (*config.File, error) {
	var known *config.File
	for _, key := range keys {
		if known == nil {
			known = l.files[key]
		}
	}
	if known == nil || reread {
		file, err := read()
		if err != nil {
			return nil, err
		}
		// Keeping the old pointer for unchanged contents lets its tables be reused.
		if known == nil || !sameContents(known, file) {
			known = file
		}
	}
	for _, key := range keys {
		// The absence of the default file must not stand in for that file when it is named.
		if known.Name != "" || key == "" {
			l.files[key] = known
		}
	}
	return known, nil
}

func (l *Loader) policyFor(file *config.File) *Policy {
	key := policyKey{file, l.Settings.ReadFallback()}
	if policy := l.policies[key]; policy != nil {
		return policy
	}
	policy := &Policy{file, key.fallback, config.Fingerprint(file.Rules, key.fallback)}
	l.policies[key] = policy
	for _, problem := range file.Problems {
		l.Warn(describe(file, problem))
	}
	switch {
	case file.Name == "":
		l.Warn(fmt.Sprintf("no rules: %s is unset and there is no ./%s, so every collective gets the fallback, %s",
			settings.ConfigFile.Key, DefaultFile, key.fallback))
	case len(file.Rules) == 0 && key.fallback == config.FallbackRingSimple:
		l.Warn(fmt.Sprintf("%s holds no rules, so every collective gets the fallback, %s", file.Name, key.fallback))
	}
	return policy
}

func (l *Loader) checkPin(policy *Policy) error {
	value := l.Settings.Read(settings.Fingerprint)
	pinned := strings.ToLower(strings.TrimSpace(value.Text))
	switch {
	case value.Text == "":
		if value.Set {
			l.Warn(value.Key + " is set but empty, so the rules are not pinned")
		}
	case len(pinned) != config.FingerprintDigits || strings.Trim(pinned, "0123456789abcdef") != "":
		return fmt.Errorf("%s is malformed on host %s: %s is not the %d hexadecimal digits that gotuner fingerprint prints",
			value.Key, hostname(), safetext.Quote(value.Text), config.FingerprintDigits)
	case pinned != policy.Fingerprint:
		return fmt.Errorf("fingerprint mismatch on host %s: %s pins %s, but this rank has %s from %s with fallback %s; stopping, because ranks that disagree hang or return wrong sums",
			hostname(), value.Key, pinned, policy.Fingerprint, policy.Source(), policy.Fallback)
	}
	return nil
}

// Source names where the rules came from.
func (p *Policy) Source() string {
	if p.Name == "" {
		return NoRuleFile
	}
	return p.Name
}

// NoRuleFile is the Source of a policy without a rule file.
const NoRuleFile = "no rule file"

func describe(file *config.File, problem config.Problem) string {
	return fmt.Sprintf("%s:%d: %s", file.Name, problem.Line, problem)
}

func sameContents(a, b *config.File) bool {
	return a.Name == b.Name && slices.Equal(a.Rules, b.Rules) && slices.Equal(a.Problems, b.Problems)
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func hostname() string {
	name, _ := os.Hostname() // a nameless host still deserves the rest of the message
	return name
}
