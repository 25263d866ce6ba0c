package origin

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gotuner/internal/text/safetext"
)

// A rule file records each variable that its gain was measured with in a comment of its own:
//
//	# gotuner setting 1: NCCL_IB_HCA=mlx5_0%2Cmlx5_1
//
// The value is percent-encoded, so that its commas, quotes and spaces survive a spreadsheet and an editor.
const settingPrefix = "# gotuner setting 1: "

// listPrefix begins the one comment in which the files of release 3f34c2a list their settings, with spaces between.
const listPrefix = "# It was measured with these settings: "

// Compiling these would cost each start of the library.
var (
	variableName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*$`) })
	listedName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` ([A-Z_][A-Z_\d]*=)`) })
)

// Settings are variables, by their names.
type Settings map[string]string

// IsVariableName reports whether a shell could set a variable of that name.
func IsVariableName(name string) bool { return variableName().MatchString(name) }

// Names returns the names in order.
func (s Settings) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Comments returns the lines for a rule file.
func (s Settings) Comments() (lines []string) {
	for _, name := range s.Names() {
		lines = append(lines, settingPrefix+name+"="+url.PathEscape(s[name]))
	}
	return lines
}

// IsSettingComment reports whether a line of a rule file records settings.
func IsSettingComment(line string) bool {
	line = unpadded(line)
	return strings.HasPrefix(line, settingPrefix) || strings.HasPrefix(line, listPrefix)
}

// FindSettings returns the settings that the lines of a rule file record. Its error begins with a line's number.
func FindSettings(lines []string) (Settings, error) {
	settings := Settings{}
	for i, line := range lines {
		assignments, err := assignmentsIn(unpadded(line))
		if err != nil {
			return nil, fmt.Errorf("%d: %w", i+1, err)
		}
		for _, assignment := range assignments {
			name, value, hasValue := strings.Cut(assignment, "=")
			if !hasValue || !IsVariableName(name) || strings.ContainsRune(value, 0) {
				return nil, fmt.Errorf("%d: the setting %s is not NAME=value", i+1, safetext.Quote(assignment))
			}
			if earlier, isSet := settings[name]; isSet && earlier != value {
				return nil, fmt.Errorf("%d: an earlier line records another value of %s", i+1, name)
			}
			settings[name] = value
		}
	}
	return settings, nil
}

func assignmentsIn(line string) ([]string, error) {
	if list, isList := strings.CutPrefix(line, listPrefix); isList {
		return strings.Split(listedName().ReplaceAllString(list, "\n$1"), "\n"), nil
	}
	if encoded, isSetting := strings.CutPrefix(line, settingPrefix); isSetting {
		assignment, err := url.PathUnescape(encoded)
		if err != nil {
			return nil, fmt.Errorf("in a setting, write a %% as %%25: %w", err)
		}
		return []string{assignment}, nil
	}
	if strings.HasPrefix(line, "# gotuner setting ") {
		return nil, fmt.Errorf("this gotuner reads only settings that begin with %q", settingPrefix)
	}
	return nil, nil
}
