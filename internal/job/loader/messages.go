package loader

import (
	"fmt"
	"regexp"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/job/version"
	"gotuner/match"
)

// Warn queues a warning, unless it was given before or the process has given enough of them.
func (l *Loader) Warn(text string) {
	limit := int(l.Settings.Read(settings.MaxWarnings).Uint())
	if l.warned[text] || len(l.warned) > limit {
		return
	}
	if l.warned == nil {
		l.warned = map[string]bool{}
	}
	l.warned[text] = true
	if len(l.warned) > limit {
		text = "further warnings are left out; gotuner check lists a file's problems"
	}
	l.warnings = append(l.warnings, text)
}

// TakeWarnings returns the warnings queued since the last call.
func (l *Loader) TakeWarnings() []string {
	warnings := l.warnings
	l.warnings = nil
	return warnings
}

// Summary is the line logged for each communicator. The path comes last, because NCCL truncates long lines.
func (p *Policy) Summary(comm match.Comm) string {
	return fmt.Sprintf("version %s, fingerprint %s, fallback %s, %s, %s, %s skipped, %s from %s",
		version.String(), p.Fingerprint, p.Fallback, plural.Count(comm.Nodes, "node"), plural.Count(comm.Ranks, "rank"),
		plural.Count(p.BadLines, "bad line"), plural.Count(len(p.Rules), "rule"), p.Source())
}

// A Summary is what ParseSummary recovers from the line.
type Summary struct {
	Fingerprint, Source string
}

// ParseSummary reads a line that Policy.Summary wrote.
func ParseSummary(line string) (Summary, bool) {
	parts := regexp.MustCompile(`fingerprint (\w+), .*? skipped, \d+ rules? from (.*)`).FindStringSubmatch(line)
	if parts == nil {
		return Summary{}, false
	}
	return Summary{Fingerprint: parts[1], Source: parts[2]}, true
}
