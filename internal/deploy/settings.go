package deploy

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/internal/job/origin"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
)

// fileWords mark the names of NCCL's variables that load a library, or read or write a file.
var fileWords = []string{"PLUGIN", "PLUGINS", "LIB", "LIBRARY", "PATH", "FILE", "DIR"}

// ruleFileMaySet reports whether a variable is one of NCCL's own that cannot load code. People pass rule files around
// as data, so a file must not be able to run anything.
func ruleFileMaySet(name, value string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	isNCCLs := strings.HasPrefix(name, "NCCL_") || strings.HasPrefix(name, "RCCL_")
	namesFile := strings.Contains(value, "/") || strings.Contains(value, ".so") ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(fileWords, word) })
	return isNCCLs && !namesFile && !tunerlib.IsOursToSet(name)
}

// settings returns those that the rule file records, and over them those of the folder's nccl.env.
func (s Source) settings(lines []string) (settings origin.Settings, warnings []string, err error) {
	recorded, err := origin.FindSettings(lines)
	if err != nil {
		return nil, nil, fmt.Errorf("%s:%w", s.RulesPath, err)
	}
	var ofFolder origin.Settings
	if s.folder != "" {
		if ofFolder, err = readEnvFile(filepath.Join(s.folder, experiment.SettingsName), recorded); err != nil {
			return nil, nil, err
		}
	}
	for _, name := range recorded.Names() {
		proven := launch.Quote([]string{name + "=" + recorded[name]})
		value, isInFolder := ofFolder[name]
		switch {
		case isInFolder && !isProven(value, recorded[name]):
			warnings = append(warnings, fmt.Sprintf("the rules were measured with %s, and %s gives it another value",
				proven, experiment.SettingsName))
		case isInFolder:
		case tunerlib.IsOursToSet(name):
			return nil, nil, fmt.Errorf("%s records %s, which gotuner sets itself", s.RulesPath, proven)
		case !ruleFileMaySet(name, recorded[name]) && os.Getenv(name) != recorded[name]:
			return nil, nil, fmt.Errorf("%s was measured with %s, which a rule file may not set, because such a "+
				"variable could load code; if you trust it, first run: export %[2]s", s.RulesPath, proven)
		}
	}
	maps.Copy(recorded, ofFolder)
	return recorded, warnings, nil
}

// assignments returns the settings as NAME=value words.
func assignments(settings origin.Settings) (words []string) {
	for _, name := range settings.Names() {
		words = append(words, name+"="+settings[name])
	}
	return words
}
