package selftest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gotuner/internal/preflight/probe"
)

var (
	launchSuite  = &Suite{Name: "Launch"}
	findSuite    = suiteFor("Plugin", reporting)
	pluginSuite  = suiteFor("Plugin", finding)
	versionSuite = suiteFor("Version", loading)
	rulesSuite   = suiteFor("Rules", loading)
	setupSuite   = suiteFor("Settings", loading)
	ncclSuite    = suiteFor("Nccl", reporting)
	baseSuite    = suiteFor("BaseTuner", starting)
	answersSuite = suiteFor("Decisions", starting)
	limitsSuite  = suiteFor("Process", reporting)
	perfSuite    = suiteFor("Perf", starting)
)

// checks is the registry, in the order of the report.
var checks = []Check{
	{Suite: launchSuite, Name: "AllRanksReport", Run: allRanksReport, covers: reporting},
	{Suite: findSuite, Name: "Found", Run: pluginFound, covers: finding},
	{Suite: pluginSuite, Name: "IsOurs", Run: pluginIsOurs, covers: loading},
	{Suite: versionSuite, Name: "Agrees", Run: versionsAgree},
	{Suite: rulesSuite, Name: "LoadCleanly", Run: rulesLoadCleanly, covers: starting},
	{Suite: rulesSuite, Name: "FingerprintsAgree", Run: fingerprintsAgree, covers: starting},
	{Suite: baseSuite, Name: "Agrees", Run: baseTunersAgree},
	{Suite: setupSuite, Name: "Agree", Run: settingsAgree},
	{Suite: ncclSuite, Name: "AlgoAndProtoAgree", Run: ncclVariablesAgree},
	{Suite: ncclSuite, Name: "ConfHasUnixLines", Run: confHasUnixLines},
	{Suite: answersSuite, Name: "Agree", Run: decisionsAgree},
	{Suite: limitsSuite, Name: "Limits", Run: limitsAreMet},
	{Suite: perfSuite, Name: "Init", Perf: true, Run: timeInit},
	{Suite: perfSuite, Name: "Call", Perf: true, Run: timeCall},
}

func allRanksReport(t *T) {
	job := t.Job
	blameSilentRanks(t)
	if job.Size == 0 && t.result.Status != Failed {
		t.Skipf("the launcher does not say how many ranks there are, so a silent one would go unnoticed; give --ranks")
	}
	claims := map[int]int{}
	for _, r := range job.Reports {
		claims[r.Rank]++
	}
	t.RequireNone(func(r *Report) string {
		switch {
		case r.Crash != "":
			return "crashed or hung while loading the plugin: " + r.Crash
		case !reported(r):
			return "started, but never finished its report"
		case r.Rank != unknownRank && claims[r.Rank] > 1:
			return "more than one worker claims this rank"
		}
		return ""
	})
	if job.LaunchError != nil {
		t.Failf("the launcher failed: %v", job.LaunchError)
	}
	if t.result.Status == Failed {
		for _, line := range job.Output {
			t.Logf("| %s", line)
		}
	}
}

func pluginFound(t *T) {
	requirePlugin(t, func(r *Report) string { return r.Findings.LoadError })
}

func pluginIsOurs(t *T) {
	requirePlugin(t, func(r *Report) string {
		if r.Findings.Ours {
			return ""
		}
		return r.Findings.Library + " is not gotuner"
	})
}

// requirePlugin is RequireNone for a fault that a lost variable may explain.
func requirePlugin(t *T, fault func(*Report) string) {
	faulty := keep(t.Ranks, func(r *Report) bool { return fault(r) != "" })
	t.blame(groupBy(faulty, func(r *Report) string {
		if lost := t.Job.Shell.lostVariables(r); lost != nil {
			return fault(r) + "; " + didNotArrive(lost)
		}
		return fault(r)
	}))
	adviseOnLostVariables(t, faulty)
}

func versionsAgree(t *T) {
	t.RequireSame("the library's version", func(r *Report) string { return r.Findings.Version },
		func(r *Report) string { return " in " + r.Findings.Library })
	t.RequireSame("the command's version", func(r *Report) string { return r.Command }, nil)
}

func rulesLoadCleanly(t *T) {
	hasRulesOrProblems := func(r *Report) bool { return !r.Findings.OnlyLacksRuleFile }
	if !slices.ContainsFunc(t.Ranks, hasRulesOrProblems) {
		t.Skipf("no rank has a rule file, so every collective gets the fallback")
		return
	}
	t.RequireNone(func(r *Report) string {
		problems := r.Findings.Problems
		switch {
		case r.Findings.RecordError != "":
			return r.Findings.RecordError
		case len(problems) == 0:
			return ""
		case !r.Findings.Started:
			return "init fails: " + problems[len(problems)-1]
		case len(problems) > 1:
			return fmt.Sprintf("%s (and %d more)", problems[0], len(problems)-1)
		}
		return problems[0]
	})
}

func fingerprintsAgree(t *T) {
	all := t.Ranks
	defer func() { t.Ranks = all }() // the suite's tear-down counts them

	t.RequireNone(func(r *Report) string { return r.Findings.RecordError })
	t.Ranks = keep(all, func(r *Report) bool { return r.Findings.RecordError == "" })

	shell := &t.Job.Shell
	if shell.namesRules() {
		requireIntent(t)
		t.Ranks = keep(t.Ranks, func(r *Report) bool { return !shell.differsFrom(r) })
	}
	t.blame(groupBy(t.Ranks, func(r *Report) string {
		if r.Findings.Started {
			return ""
		}
		return "init fails"
	}))
	t.Ranks = keep(t.Ranks, started)
	t.RequireSame("the fingerprint", func(r *Report) string { return r.Findings.Fingerprint },
		func(r *Report) string { return " from " + r.Findings.Source })
}

func settingsAgree(t *T) {
	for _, s := range probe.ComparedSettings {
		t.RequireSame(s.Key, func(r *Report) string { return r.Findings.Settings[s.Key] }, nil)
	}
	for _, key := range probe.SharedKeys {
		t.RequireSame(key, func(r *Report) string {
			// NCCL reads 0x10 as 16.
			if number, err := strconv.ParseInt(r.Findings.Env[key], 0, 64); err == nil {
				return strconv.FormatInt(number, 10)
			}
			return r.Findings.Env[key]
		}, nil)
	}
}

func ncclVariablesAgree(t *T) {
	for _, key := range probe.NCCLKeys {
		// NCCL reads these in any letter case.
		t.RequireSame(key, func(r *Report) string { return strings.ToLower(r.Findings.Env[key]) }, nil)
	}
}

func confHasUnixLines(t *T) {
	t.RequireNone(func(r *Report) string {
		if r.Findings.CRLFConf == "" {
			return ""
		}
		return r.Findings.CRLFConf + " has CRLF line ends, which NCCL before 2.30 takes as part of each value"
	})
}

func decisionsAgree(t *T) {
	t.RequireSame("the hash of the answers", func(r *Report) string { return r.Findings.Decisions }, nil)
	if t.result.Status == Failed {
		return
	}
	// Among nested launchers, a worker may have taken another's size for the job's.
	all := t.Ranks
	t.Ranks = keep(all, func(r *Report) bool { return r.Findings.JobRanks == t.Job.Size })
	t.RequireSame("the hash of the answers for this job's size",
		func(r *Report) string { return r.Findings.JobDecisions }, nil)
	t.Ranks = all
}

func limitsAreMet(t *T) {
	t.RequireNone(func(r *Report) string { return strings.Join(r.Findings.Limits, "; ") })
}

func timeInit(t *T) {
	addPerfRows(t, "init", "ms", func(r *Report) float64 { return r.Findings.InitMillis })
}

func timeCall(t *T) {
	addPerfRows(t, "call", "ns", func(r *Report) float64 { return r.Findings.CallNanos })
}

func addPerfRows(t *T, label, unit string, value func(*Report) float64) {
	var values []float64
	for _, r := range t.Ranks {
		values = append(values, value(r))
	}
	slices.Sort(values)
	t.result.Perf = []PerfRow{
		{Label: label + ", median rank", Value: values[len(values)/2], Unit: unit},
		{Label: label + ", slowest rank", Value: values[len(values)-1], Unit: unit},
	}
}
