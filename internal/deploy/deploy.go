// Package deploy works out the variables that give a job a rule file, or the result of a tuning.
package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
)

// maxInlineBytes is below Linux's limit for one variable.
const maxInlineBytes = 120 << 10

const releaseWithoutPaths = "NCCL 2.27.3"

// A Source is the files to deploy.
type Source struct {
	RulesPath string // absolute
	// folder is that of the tuning which wrote the rules, or "".
	folder string
}

// RulesPath lets the folder of a tuning or a sweep stand for its rule file. Any other path stays as it is.
func RulesPath(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, experiment.RuleFileName)
	}
	return path
}

// Find takes a rule file, or the folder of a tuning or a sweep.
func Find(path string) (Source, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Source{}, err
	}
	if rules := RulesPath(path); rules != path {
		if _, err := os.Stat(rules); errors.Is(err, os.ErrNotExist) {
			return Source{}, fmt.Errorf("%s holds no %s, so no tuning has come to a result there",
				path, experiment.RuleFileName)
		}
		return Source{rules, path}, nil
	}
	if filepath.Base(path) == experiment.RuleFileName {
		return Source{path, filepath.Dir(path)}, nil
	}
	return Source{RulesPath: path}, nil
}

// Options say how the ranks get the rules.
type Options struct {
	Fallback config.Fallback
	// Plugin is the library as the ranks see it, or "" for the one that came with this command.
	Plugin string
	// IsInline puts the rules themselves in a variable.
	IsInline bool
	// IsForPod does so too, and leaves the loader's path alone, which is the image's.
	IsForPod bool
	// Job is nil if the variables are only printed.
	Job      []string
	StatsDir string
}

// Variables returns KEY=value words for the source's rules, and warnings. It reads this process's environment.
func (s Source) Variables(file *config.File, options Options) (variables, warnings []string, err error) {
	lines, err := config.ReadLines(s.RulesPath)
	if err != nil {
		return nil, nil, err
	}
	origins := origin.Find(lines)
	tuned, warnings, tunedErr := s.settings(lines)
	facts := origin.Summarize(origins)
	remedy, dropsLibraryPath := howToPassLibraryPath(options.Job)
	needsPath := dropsLibraryPath && !slices.Contains(facts.Libraries, releaseWithoutPaths)
	if dropsLibraryPath && !needsPath {
		warnings = append(warnings, releaseWithoutPaths+" loads a plugin only by name, so pass "+
			tunerlib.LibraryPathKey+" "+remedy+"; --print shows its value")
	}
	plugin, pluginErr := options.pluginVariables(tuned[tunerlib.LibraryPathKey], needsPath)
	rules, rulesErr := s.ruleVariables(file, origins, options)
	base, baseWarnings, baseErr := s.chooseBaseTuner(facts.BaseTuners)
	stats, statsErr := options.statsVariables()
	if err := cmp.Or(tunedErr, pluginErr, rulesErr, baseErr, statsErr); err != nil {
		return nil, nil, err
	}

	pin := config.Pin(file.Rules, options.Fallback, base != "")
	isLibraryPath := func(word string) bool { return strings.HasPrefix(word, tunerlib.LibraryPathKey+"=") }
	if slices.ContainsFunc(plugin, isLibraryPath) {
		delete(tuned, tunerlib.LibraryPathKey)
	}
	variables = slices.Concat(plugin, rules, []string{settings.Fallback.Key + "=" + options.Fallback.String()})
	if base != "" {
		variables = append(variables, settings.BaseTuner.Key+"="+base)
	}
	variables = slices.Concat(variables, []string{settings.Fingerprint.Key + "=" + pin}, stats, assignments(tuned))
	return variables, append(warnings, baseWarnings...), nil
}

// howToPassLibraryPath knows the programs that give the ranks NCCL's variables, but not the loader's path.
func howToPassLibraryPath(job []string) (remedy string, isNeeded bool) {
	isApptainer := func(word string) bool {
		return slices.Contains([]string{"apptainer", "singularity"}, filepath.Base(word))
	}
	switch {
	case launch.Recognize(job).Kind == launch.DeepSpeed:
		return "to DeepSpeed's other hosts in .deepspeed_env", true
	case slices.ContainsFunc(job, isApptainer):
		return "to the container with --env", true
	}
	return "", false
}

// pluginVariables takes the loader's path that the settings give the job, or "".
func (o Options) pluginVariables(libraryPath string, needsPath bool) ([]string, error) {
	plugin, err := launch.ChooseLibrary(o.Plugin)
	if o.Plugin == "" && !launch.IsOurs(os.Getenv(tunerlib.Key)) && launch.BundledLibrary() == "" {
		// NCCL would run untuned, and not say so.
		return nil, fmt.Errorf("no %s is installed with this command; name it with --plugin", tunerlib.OurName)
	}
	byName := o.Plugin == "" && !o.IsForPod && !needsPath
	// A bare name may depend on this environment's path, which the job will not have.
	if found := launch.FindOnLibraryPath(plugin); found != "" && (libraryPath != "" || needsPath) {
		plugin, byName = found, !needsPath
	}
	if !byName {
		return []string{tunerlib.Key + "=" + plugin}, err
	}
	return launch.NameOnPath(plugin, cmp.Or(libraryPath, os.Getenv(tunerlib.LibraryPathKey))), err
}

func (s Source) ruleVariables(file *config.File, origins []origin.Origin, options Options) ([]string, error) {
	variables := []string{settings.ConfigFile.Key + "=" + s.RulesPath}
	// These would take the file's place.
	stale := []string{settings.Plan.Key, settings.Rules.Key}
	if options.IsInline || options.IsForPod {
		var lines []string
		for _, o := range origins {
			lines = append(lines, o.Comment())
		}
		// An empty variable would count as unset.
		text := cmp.Or(strings.Join(append(lines, config.Lines(file.Rules)...), ";"), "#")
		if len(text) > maxInlineBytes {
			return nil, fmt.Errorf("the rules take more than the %d KiB that a variable holds", maxInlineBytes>>10)
		}
		variables, stale = []string{settings.Rules.Key + "=" + text}, stale[:1]
	}
	for _, key := range stale {
		if os.Getenv(key) != "" {
			variables = append(variables, key+"=")
		}
	}
	return variables, nil
}

// statsVariables also repeats what this environment asks for, so that a launcher forwards it.
func (o Options) statsVariables() (variables []string, err error) {
	if dir := cmp.Or(o.StatsDir, os.Getenv(settings.StatsDir.Key)); dir != "" {
		dir, err = filepath.Abs(dir)
		variables = append(variables, settings.StatsDir.Key+"="+dir)
	}
	if profiler := os.Getenv(tunerlib.ProfilerKey); launch.IsOurs(profiler) {
		variables = append(variables, launch.ProfilerVariables(profiler)...)
	}
	return variables, err
}
