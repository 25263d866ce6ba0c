package sweep

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"gotuner/internal/measure/outdir"
)

// version1RuleFile is the layout that sweeps wrote while the manifest kept no digests. It never changes.
var version1RuleFile = regexp.MustCompile(`^# Measured rules, written by gotuner\. [^\n]*\n` +
	`(\n# \w+, \d+ nodes?, [^\n]*\n((# Verified: [^\n]*\n[^#\n]+\n)+|# No candidate [^\n]*\n))*` +
	`\n# Everything else is NCCL's choice\.\n\*,0,max,\*,\*,\*,\*,\*\n$`)

// placeRuleFile returns the path at which a new rule file may be written, and remembers that a sweep wrote it.
func (s *sweep) placeRuleFile(text string) (string, error) {
	written := &s.folder.manifest.RuleFiles
	old, err := os.ReadFile(s.folder.path(outdir.RuleFileName))
	if err == nil && *written == nil && s.isFromVersion1(string(old)) {
		written.Add(string(old))
	}
	path, warning, err := written.Place(s.Dir, text)
	if warning != "" {
		s.warnings = append(s.warnings, warning)
	}
	return path, err
}

// isFromVersion1 reports whether a rule file is just as a sweep of that format wrote it.
func (s *sweep) isFromVersion1(text string) bool {
	if !version1RuleFile.MatchString(text) {
		return false
	}
	var verified []string
	for _, l := range s.history.where(func(l *logged) bool { return l.phase == verifying }) {
		verified = append(verified, strings.Split(l.Rules, ";")...)
	}
	for line := range strings.SplitSeq(text, "\n") {
		isRule := line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "*")
		if isRule && !slices.Contains(verified, line) {
			return false
		}
	}
	return true
}
