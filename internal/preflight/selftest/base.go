package selftest

import (
	"fmt"
	"slices"

	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

func baseTunersAgree(t *T) {
	shell := &t.Job.Shell
	lacking := keep(t.Ranks, func(r *Report) bool {
		return shell.asksForBase() && r.Findings.BaseTuner == nil && !asksForBase(r)
	})
	t.blame(groupBy(lacking, func(*Report) string {
		return fmt.Sprintf("%s names no base tuner there, but does in this shell", settings.BaseTuner.Key)
	}))
	if lacking != nil {
		adviseOnLostVariables(t, lacking)
		return
	}
	t.RequireSame("the base tuner", func(r *Report) string {
		if base := r.Findings.BaseTuner; base != nil {
			return fmt.Sprintf("%s of build %s", base.Name, base.Build)
		}
		return "none"
	}, func(r *Report) string {
		if base := r.Findings.BaseTuner; base != nil {
			return " in " + base.Path
		}
		return ""
	})
}

func (s *Shell) asksForBase() bool { return tunerlib.AsksForBase(s.variables[settings.BaseTuner.Key]) }

func asksForBase(r *Report) bool {
	return tunerlib.AsksForBase(r.Findings.Variables[settings.BaseTuner.Key])
}

// baseWarning says in what way a rank loses a vendor's tuning, if it does.
func baseWarning(r *Report) string {
	f := r.Findings
	name := origin.NoBaseTuner
	if f.BaseTuner != nil {
		name = origin.Clean(f.BaseTuner.Name)
	}
	switch measuredOver := f.MeasuredOn.BaseTuners; {
	case f.Displaced != "":
		return fmt.Sprintf(
			"gotuner displaces the tuner %s; set %s=%s to keep it for the calls without a rule, or =none",
			f.Displaced, settings.BaseTuner.Key, tunerlib.Auto)
	case f.BaseTuner == nil && asksForBase(r):
		return fmt.Sprintf("%s=%s finds no tuner; name your vendor's library there, or unset it if you have none",
			settings.BaseTuner.Key, tunerlib.Auto)
	case f.IdleBase != "":
		return f.IdleBase
	case measuredOver != nil && !slices.Contains(measuredOver, name):
		return fmt.Sprintf("the rules were measured with the base tuner %s, and here it is %s; run gotuner verify",
			origin.List(measuredOver), name)
	}
	return ""
}
