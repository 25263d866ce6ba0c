package deploy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/jsonfile"
	"gotuner/internal/launch"
)

// chooseBaseTuner takes the names of those that the rules were measured with. The environment has the last word.
func (s Source) chooseBaseTuner(measuredWith []string) (base string, warnings []string, err error) {
	named := slices.DeleteFunc(slices.Clone(measuredWith), func(name string) bool { return name == origin.NoBaseTuner })
	wanted := os.Getenv(settings.BaseTuner.Key)
	if wanted == "" && len(named) > 0 {
		wanted = cmp.Or(s.storedBaseTuner(), tunerlib.Auto)
	}
	base, warning, err := launch.ResolveBaseTuner(wanted)
	switch {
	case warning != "":
		warnings = append(warnings, warning)
	case base == "" && len(named) > 0:
		warnings = append(warnings, "the rules were measured over the base tuner "+origin.List(named)+", which is off")
	case base != "" && len(named) == 0 && measuredWith != nil:
		warnings = append(warnings, "the rules were measured without a base tuner")
	}
	return base, warnings, err
}

// storedBaseTuner returns the value that loaded the base tuner while the folder was tuned, or "".
func (s Source) storedBaseTuner() string {
	if s.folder == "" {
		return ""
	}
	for _, name := range []string{"tune.json", "whole-launches.json", "rule-launches.json", "sweep.json"} {
		var manifest struct {
			BaseTuner string `json:"base_tuner"`
			Request   struct {
				BaseTuner string `json:"base_tuner"`
			} `json:"request"`
		}
		_ = jsonfile.Read(filepath.Join(s.folder, name), &manifest) // a folder has only some of these
		if stored := cmp.Or(manifest.BaseTuner, manifest.Request.BaseTuner); stored != "" {
			return stored
		}
	}
	// One job's result in a folder of tune has no manifest of its own.
	var result struct {
		Setting string `json:"base_tuner_setting"`
	}
	_ = jsonfile.Read(filepath.Join(s.folder, "result.json"), &result) // without that file there is no setting
	return result.Setting
}
