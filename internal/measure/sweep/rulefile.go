package sweep

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// besideSuffix ends the name of a new rule file that must not replace an edited one.
const besideSuffix = ".new"

// version1RuleFile is the layout that sweeps wrote while the manifest kept no digests. It never changes.
var version1RuleFile = regexp.MustCompile(`^# Measured rules, written by gotuner\. [^\n]*\n` +
	`(\n# \w+, \d+ nodes?, [^\n]*\n((# Verified: [^\n]*\n[^#\n]+\n)+|# No candidate [^\n]*\n))*` +
	`\n# Everything else is NCCL's choice\.\n\*,0,max,\*,\*,\*,\*,\*\n$`)

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// placeRuleFile returns the path at which a new rule file may be written, and remembers that a sweep wrote it.
func (s *sweep) placeRuleFile(text string) (string, error) {
	path := s.folder.path(RuleFileName)
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err == nil && !s.wroteRuleFile(string(old)) {
		s.warnf("%s was edited, so it is left as it is; this sweep's rules are in %[1]s%s", path, besideSuffix)
		path += besideSuffix
	}
	if written := &s.folder.manifest.RuleFiles; !slices.Contains(*written, digest(text)) {
		*written = append(*written, digest(text))
	}
	return path, nil
}

func (s *sweep) wroteRuleFile(text string) bool {
	if slices.Contains(s.folder.manifest.RuleFiles, digest(text)) {
		return true
	}
	if s.folder.manifest.RuleFiles != nil || !version1RuleFile.MatchString(text) {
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
