package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// ProgressText says in one sentence how far a phase has come.
func ProgressText(p desk.Progress) string {
	text := p.Activity
	if p.Gain != nil && p.Margin != nil {
		text += ", " + GainWithMargin(*p.Gain, *p.Margin)
	}
	if p.SecondsLeft > 0 {
		text += fmt.Sprintf(", at least %s left", duration(p.SecondsLeft))
	}
	return safetext.Printable(text + ".")
}

// StatusLine is the short form of a status.
func StatusLine(s desk.Status) string {
	return strings.TrimSpace(ProgressText(s.Progress) + " " + safetext.Printable(s.Stalled))
}

// PrintStatus writes a status, with tabs between its columns.
func PrintStatus(w io.Writer, s *desk.Status) {
	row := func(heading string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(w, "%s\t%s\n", heading, safetext.Printable(line))
				heading = ""
			}
		}
	}
	row("Phase", string(s.Phase), s.Activity+".", s.Stalled)
	if s.Gain != nil && s.Margin != nil {
		gain := GainWithMargin(*s.Gain, *s.Margin)
		if s.Phase == desk.Confirming {
			gain += " so far"
		}
		row("Gain", gain)
	}
	if s.HeardAt.IsZero() {
		return // the folder has only a result
	}

	row("In force", describeRules(s.InForce)...)
	row("On trial", s.OnTrial...)
	if s.StepSeconds > 0 {
		row("Step", duration(s.StepSeconds)+" under the baseline")
		row("Time", describeTime(s))
	}
	if s.SecondsLeft > 0 {
		row("Time left", "at least "+duration(s.SecondsLeft))
	}
	row("Controller", "last heard from "+ago(s.HeardAt))
	if s.Ranks.Processes > 0 {
		heard := fmt.Sprintf("%s, last heard from %s", plural.Count(s.Ranks.Processes, "process"), ago(s.Ranks.HeardAt))
		row("Ranks", heard, s.Ranks.Missing, s.Ranks.Late)
	} else if s.Phase != desk.Ended && !s.IsLaunching {
		row("Ranks", "not heard from yet")
	}
	if s.SlowRank != nil {
		row("Slow rank", s.SlowRank.String())
	}
}

func describeTime(s *desk.Status) string {
	text := "the trials have cost no time net"
	if s.LostSeconds > 0 {
		text = fmt.Sprintf("the trials have cost %s net", duration(s.LostSeconds))
	}
	if s.SavedSeconds > 0 {
		text += ", and the rules have since saved about " + duration(s.SavedSeconds)
	}
	return text
}

func describeRules(rules desk.Rules) []string {
	heading := fmt.Sprintf("%s: %s, fingerprint %s", rules.Name, plural.Count(rules.Count, "rule"), rules.Fingerprint)
	lines := append([]string{heading}, rules.Lines...)
	if more := rules.Count - len(rules.Lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if rules.Otherwise != "" {
		lines = append(lines, "Other calls get "+rules.Otherwise+".")
	}
	return lines
}

func ago(at time.Time) string { return max(time.Since(at), 0).Round(time.Second).String() + " ago" }
