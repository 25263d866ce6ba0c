package selftest

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// warningsOf returns what the user should know although it fails no check.
func warningsOf(job *Job) []string {
	warnings := []string{} // JSON shows this as [], not as null
	warnf := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	shell := &job.Shell
	ranks := keep(job.Reports, loaded)

	if shell.alone && shell.nodes > 1 {
		warnf("only this host was checked, but the allocation has %d nodes; "+
			"add the job's launcher, as in gotuner selftest -- srun", shell.nodes)
	}
	hasRules := func(r *Report) bool { return r.Findings.HasRuleFile || !started(r) }
	if len(ranks) > 0 && !slices.ContainsFunc(ranks, hasRules) {
		consequence := "Ring/Simple, which is slow for small messages"
		if ranks[0].Findings.Settings[settings.Fallback.Key] == config.FallbackNCCL.String() {
			consequence = "the choice that it would get without gotuner"
		}
		warnf("no rank has rules, so every call gets %s; start the job with gotuner run, or set %s",
			consequence, settings.ConfigFile.Key)
	}
	if slices.ContainsFunc(ranks, namesPluginByPath) {
		warnf("%[1]s is a path, which NCCL 2.27.3 cannot load, and it then runs untuned; "+
			"set %[1]s=%[2]s and put its folder in %[3]s", tunerlib.Key, tunerlib.OurName, tunerlib.LibraryPathKey)
	}
	if shell.unreadable != nil && shell.pin == "" && !shell.alone {
		warnf("the ranks' rules were compared only with each other, because this shell cannot read its own (%v); "+
			"set %s", shell.unreadable, settings.Fingerprint.Key)
	}
	namesOnlyFallback := !shell.namesRules() && shell.variables[settings.Fallback.Key] != ""
	if namesOnlyFallback && slices.ContainsFunc(ranks, shell.hasOtherFallback) {
		warnf("%s is %s in this shell, but not on every rank", settings.Fallback.Key, shell.fallback)
	}
	if mixed := mixedGPUsWarning(job.Reports); mixed != "" {
		warnf("%s", mixed)
	}
	for _, warningOf := range []func(*Report) string{otherGPUWarning, baseWarning} {
		groups := groupBy(keep(ranks, started), warningOf)
		for _, group := range groups[:min(len(groups), shownGroups)] {
			warnf("%s: %s", group.who(), group.Value)
		}
	}
	return warnings
}

func namesPluginByPath(r *Report) bool { return tunerlib.IsPath(r.Findings.Variables[tunerlib.Key]) }
