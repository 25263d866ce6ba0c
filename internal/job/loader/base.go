package loader

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

// BaseTuner returns the tuner that stands behind ours, or nil. It loads each only once, so that all of a process's
// communicators have the same. An error is a *Failure.
func (l *Loader) BaseTuner() (*tunerlib.Base, error) {
	value := l.Settings.Read(settings.BaseTuner).Text
	if base, isKnown := l.bases[value]; isKnown {
		return base, nil
	}
	base, err := tunerlib.FindBase(value)
	if err != nil {
		const format = "%s=%s (where that was %s, the command took this value from %s): %w"
		err = fmt.Errorf(format, settings.BaseTuner.Key, value, tunerlib.Auto, tunerlib.Key, err)
		return nil, UnusableBaseTuner(err)
	}
	if l.bases == nil {
		l.bases = map[string]*tunerlib.Base{}
	}
	l.bases[value] = base
	return base, nil
}

// BaseTunerName returns what the base tuner calls itself, or "" if there is none.
func (p *Policy) BaseTunerName() string {
	if p.BaseTuner == nil {
		return ""
	}
	return p.BaseTuner.Name
}

// warnOfIdleBase warns of a base tuner that gets no calls, since its tuning is then lost although it was asked for.
func (l *Loader) warnOfIdleBase(policy *Policy) {
	if policy.BaseTuner == nil {
		return
	}
	leavesCell := func(rule config.Rule) bool { return rule.Choice.Cell == config.LeaveToNCCL() }
	if policy.Fallback == config.FallbackNCCL || slices.ContainsFunc(policy.Rules, leavesCell) {
		return
	}
	l.Warn(record.AboutIdleBase, fmt.Sprintf(
		"the fallback %s takes every call that the base tuner could get; end the rules with %s, or set %s=%s",
		policy.Fallback, config.CatchAll(), settings.Fallback.Key, config.FallbackNCCL))
}

// describeBase says whether a rank has a base tuner, and if not, why.
func (l *Loader) describeBase(base *tunerlib.Base) string {
	switch {
	case base != nil:
		return "this rank has the base tuner " + base.String()
	case tunerlib.IsAuto(l.Settings.Read(settings.BaseTuner).Text):
		return fmt.Sprintf("%s=%s found none here", settings.BaseTuner.Key, tunerlib.Auto)
	}
	return settings.BaseTuner.Key + " names none here"
}
