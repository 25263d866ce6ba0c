package sweep

import (
	"regexp"
	"slices"
	"strings"
)

// version1RuleFile is the layout that sweeps wrote while the manifest kept no digests. It never changes.
var version1RuleFile = regexp.MustCompile(`^# Measured rules, written by gotuner\. [^\n]*\n` +
	`(\n# \w+, \d+ nodes?, [^\n]*\n((# Verified: [^\n]*\n[^#\n]+\n)+|# No candidate [^\n]*\n))*` +
	`\n# Everything else is NCCL's choice\.\n\*,0,max,\*,\*,\*,\*,\*\n$`)

// isFromVersion1 reports whether a rule file is just as a sweep of that format wrote it.
func isFromVersion1(text string, h history) bool {
	if !version1RuleFile.MatchString(text) {
		return false
	}
	var verified []string
	for _, l := range h.of(verifying) {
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
