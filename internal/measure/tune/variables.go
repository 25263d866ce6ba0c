package tune

import (
	"maps"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/tunerlib"
)

// VariableKeys names the variables without which a rank cannot take part.
func (o *Options) VariableKeys() (keys []string) {
	for _, variable := range slices.Concat(o.ruleVariables(o.Baseline), control.Variables(o.Plugin, "", "")) {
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
	if o.StatsDir != "" {
		variables = append(variables, settings.StatsDir.Key+"="+o.StatsDir)
	}
	return append(variables, control.EnqueueVariables()...)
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

// variables returns all that a launch needs in its environment, with some more KEY=value words.
func (o *Options) variables(rules Rules, launchDir, owner string, more []string) []string {
	variables := slices.Concat(o.ruleVariables(rules), control.Variables(o.Plugin, launchDir, owner))
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		variables = append(variables, key+"="+o.Settings[key])
	}
	return append(variables, more...)
}
