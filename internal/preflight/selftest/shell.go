package selftest

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/preflight/probe"
)

// A Shell is where the job is submitted. What it names is what every rank is meant to have.
type Shell struct {
	launcher  launch.Launcher
	alone     bool // there is no launcher
	nodes     int  // of the scheduler's allocation; 0 outside one
	positions Positions

	variables  map[string]string          // as in probe.Findings
	confFiles  map[string]ncclconf.Source // of the variables that an nccl.conf set
	libraryDir string                     // the folder of LD_LIBRARY_PATH that holds the plugin, if any

	pin      string
	fallback string
	// If the shell names rules, it has either their source and fingerprint, or the reason why it cannot read them.
	source, fingerprint string
	unreadable          error
}

// ReadShell examines this process's environment, which it leaves as it was: the launcher must not pass on what an
// nccl.conf sets here, because the job's launcher would not.
func ReadShell(launcher []string) Shell {
	s := Shell{
		launcher:  launch.Recognize(launcher),
		alone:     len(launcher) == 0,
		nodes:     allocatedNodes(),
		positions: readPositions(),
	}
	libraryPath := os.Getenv(tunerlib.LibraryPathKey) // the dynamic loader reads no nccl.conf
	s.confFiles = ncclconf.Apply()
	defer func() {
		for key := range s.confFiles {
			_ = os.Unsetenv(key) // fails only for a malformed key
		}
	}()
	s.variables = probe.ReadVariables()
	s.libraryDir = findLibraryDir(s.variables[tunerlib.Key], libraryPath)
	s.pin = normalPin(s.variables[settings.Fingerprint.Key])
	s.readRules()
	return s
}

func normalPin(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// readRules asks the plugin's own loader, without the settings that would make it refuse rules that it can read. This
// host need not have the base tuner.
func (s *Shell) readRules() {
	for _, key := range []string{settings.Strict.Key, settings.Fingerprint.Key, settings.BaseTuner.Key} {
		if value, isSet := os.LookupEnv(key); isSet {
			_ = os.Unsetenv(key) // these fail only for a malformed key
			defer func() { _ = os.Setenv(key, value) }()
		}
	}
	var l loader.Loader
	policy, err := l.Load()
	s.fallback = l.Settings.ReadFallback().String()
	switch {
	case err != nil:
		s.unreadable = errors.Unwrap(err)
	case policy.HasRuleFile():
		s.source, s.fingerprint = policy.Source(), policy.Fingerprint
	}
}

// intended returns the fingerprint that a rank must have, or "" if the shell cannot tell. Without a pin it is about the
// rules alone, because another check looks at the base tuners.
func (s *Shell) intended(hasBaseTuner bool) string {
	if s.pin == "" && s.fingerprint != "" && hasBaseTuner {
		return config.WithBaseTuner(s.fingerprint)
	}
	return cmp.Or(s.pin, s.fingerprint)
}

func (s *Shell) namesRules() bool { return s.intended(false) != "" || s.unreadable != nil }

// rulesKey returns the variable that gives the shell its rules, or "" if none does.
func (s *Shell) rulesKey() string { return rulesKeyOf(s.variables) }

func rulesKeyOf(variables map[string]string) string {
	for _, key := range []string{settings.Rules.Key, settings.ConfigFile.Key} {
		if variables[key] != "" {
			return key
		}
	}
	return ""
}

func findLibraryDir(plugin, libraryPath string) string {
	if tunerlib.IsPath(plugin) {
		return ""
	}
	for _, dir := range filepath.SplitList(libraryPath) {
		for _, name := range tunerlib.NamesToTry(plugin) {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return dir
			}
		}
	}
	return ""
}

// allocatedNodes asks Slurm, Flux and Torque, which give a count, and then PBS and LSF, which give a file of hosts.
func allocatedNodes() int {
	for _, key := range []string{"SLURM_JOB_NUM_NODES", "SLURM_NNODES", "FLUX_JOB_NNODES", "PBS_NUM_NODES"} {
		if nodes, err := strconv.Atoi(os.Getenv(key)); err == nil {
			return nodes
		}
	}
	hostFile := cmp.Or(os.Getenv("PBS_NODEFILE"), os.Getenv("LSB_DJOB_HOSTFILE"))
	text, _ := os.ReadFile(hostFile) // there is none outside an allocation
	hosts := strings.Fields(string(text))
	slices.Sort(hosts)
	return len(slices.Compact(hosts))
}
