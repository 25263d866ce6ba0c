package loader

import (
	"fmt"
	"os"

	"gotuner/config"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// A Failure is why a rank must not join its job.
type Failure struct {
	Kind record.FailureKind

	headline string
	host     string // empty if the message names none
	detail   string
	cause    error
}

// Error names the host if the fault is likely to be that host's alone.
func (f *Failure) Error() string {
	if f.host == "" {
		return f.WithoutHost()
	}
	return fmt.Sprintf("%s on host %s: %s", f.headline, f.host, f.detail)
}

// WithoutHost returns a message that is the same on all hosts with the same fault.
func (f *Failure) WithoutHost() string { return f.headline + ": " + f.detail }

// Unwrap returns why the rules or the base tuner could not be had, or nil for any other failure.
func (f *Failure) Unwrap() error { return f.cause }

const whyRanksMustAgree = "ranks that disagree hang or return wrong sums"

func unreadableRules(cause error) *Failure {
	return &Failure{
		Kind:     record.UnreadableRules,
		headline: "cannot read the rules",
		host:     hostname(),
		detail:   fmt.Sprintf("%v; other ranks may have them, and %s", cause, whyRanksMustAgree),
		cause:    cause,
	}
}

func badLines(file *config.File) *Failure {
	first := file.Problems[0]
	return &Failure{
		Kind:     record.BadLines,
		headline: position(file, first),
		detail: fmt.Sprintf("%s; stopping, because %s is on and the rules have %s",
			first, settings.Strict.Key, plural.Count(file.BadLines, "bad line")),
	}
}

func malformedPin(text string) *Failure {
	return &Failure{
		Kind:     record.MalformedPin,
		headline: settings.Fingerprint.Key + " is malformed",
		host:     hostname(),
		detail: fmt.Sprintf("%s is not the %d hexadecimal digits that gotuner fingerprint prints",
			safetext.Quote(text), config.FingerprintDigits),
	}
}

func pinMismatch(pinned string, policy *Policy) *Failure {
	return &Failure{
		Kind:     record.PinMismatch,
		headline: "fingerprint mismatch",
		host:     hostname(),
		detail: fmt.Sprintf("%s pins %s, but this rank has %s from %s with fallback %s; stopping, because %s",
			settings.Fingerprint.Key, pinned, policy.Fingerprint, policy.Source(), policy.Fallback, whyRanksMustAgree),
	}
}

func baseMismatch(whatIsPinned string, wantsBase bool, found string) *Failure {
	wanted := "without a base tuner"
	if wantsBase {
		wanted = "with a base tuner"
	}
	return &Failure{
		Kind:     record.PinMismatch,
		headline: "base tuner mismatch",
		host:     hostname(),
		detail:   fmt.Sprintf("%s %s, but %s; stopping, because %s", whatIsPinned, wanted, found, whyRanksMustAgree),
	}
}

// UnusableBaseTuner is the failure of a rank that cannot load or start its base tuner.
func UnusableBaseTuner(cause error) *Failure {
	return &Failure{
		Kind:     record.UnusableBaseTuner,
		headline: "cannot use the base tuner",
		host:     hostname(),
		detail:   fmt.Sprintf("%v; other ranks may have it, and %s", cause, whyRanksMustAgree),
		cause:    cause,
	}
}

func hostname() string {
	name, _ := os.Hostname() // a nameless host still deserves the rest of the message
	return name
}
