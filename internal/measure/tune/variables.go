package tune

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
)

// newEnqueueKey chooses NCCL's new enqueue path, which reports neither a job's calls nor their groups.
const newEnqueueKey = "NCCL_ENQUEUE_REARCH_ENABLE"

// newOwner returns the tag of a launch, which is 0 for a real run.
func newOwner(launch int) string { return fmt.Sprintf("%d-%.10s", launch, rand.Text()) }

// VariableKeys names the variables without which a rank cannot take part.
func (o *Options) VariableKeys() (keys []string) {
	for _, variable := range slices.Concat(o.ruleVariables(o.Baseline), o.steeringVariables("", "")) {
		key, _, _ := strings.Cut(variable, "=")
		keys = append(keys, key)
	}
	return keys
}

// ruleVariables start a rank under some rules. They never depend on the folder, which a host may lack.
func (o *Options) ruleVariables(rules Rules) []string {
	variables := []string{tunerlib.Key + "=" + o.Plugin, settings.Fingerprint.Key + "=" + o.pinOf(rules)}
	if rules.File == nil {
		variables = append(variables, settings.Rules.Key+"="+strings.Join(rules.Lines, ";"),
			settings.Fallback.Key+"="+trial.Fallback.String())
	} else {
		variables = append(variables, settings.Rules.Key+"=", settings.ConfigFile.Key+"="+rules.File.Path,
			settings.Fallback.Key+"="+rules.File.Fallback)
	}
	if o.BaseTuner != "" {
		variables = append(variables, settings.BaseTuner.Key+"="+o.BaseTuner)
	}
	// Ranks must agree on it, so it is set whether or not this host can tune.
	if os.Getenv(newEnqueueKey) == "" {
		variables = append(variables, newEnqueueKey+"=0")
	}
	return variables
}

func (o *Options) pinOf(rules Rules) string {
	pin := config.Fingerprint(rules.parse(), trial.Fallback)
	if rules.File != nil {
		pin = rules.File.Fingerprint
	}
	if o.BaseTuner != "" {
		return config.WithBaseTuner(pin)
	}
	return pin
}

func (o *Options) steeringVariables(launchDir, owner string) []string {
	return []string{
		tunerlib.ProfilerKey + "=" + o.Plugin, settings.Plan.Key + "=" + launchDir, settings.Owner.Key + "=" + owner,
	}
}

// variables returns all that a launch needs in its environment, with some more KEY=value words.
func (o *Options) variables(rules Rules, launchDir, owner string, more []string) []string {
	variables := slices.Concat(o.ruleVariables(rules), o.steeringVariables(launchDir, owner))
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		variables = append(variables, key+"="+o.Settings[key])
	}
	return append(variables, more...)
}

// findNewEnqueuePath returns a problem if the environment asks for it.
func findNewEnqueuePath() *problem {
	if value, _ := strconv.ParseInt(strings.TrimSpace(os.Getenv(newEnqueueKey)), 0, 64); value == 0 {
		return nil
	}
	return &problem{
		reason: newEnqueueKey + " asks for NCCL's new enqueue path, which does not report a job's calls. " +
			"The ranks could not count them, and so could not switch together.",
		nextStep: "Unset it, or compare whole launches with --metric.",
	}
}

// DisplacedProfiler returns a warning if the environment names a profiler that ours will take the place of.
func DisplacedProfiler() []string {
	value := os.Getenv(tunerlib.ProfilerKey)
	if value == "" || value == "none" || launch.IsOurs(value) {
		return nil
	}
	return []string{fmt.Sprintf("%s=%s is not loaded while tuning", tunerlib.ProfilerKey, value)}
}
