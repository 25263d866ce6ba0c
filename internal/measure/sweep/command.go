package sweep

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
)

// prependLibraryPath is a shell script that puts its first argument on the loader's path, and runs the others.
// Only a shell on the rank knows the path that the launcher gave it.
const prependLibraryPath = `export LD_LIBRARY_PATH="$0${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; exec "$@"`

// treatmentOf takes the value that cuts the allocation into groups, or "".
func treatmentOf(rules []config.Rule, split string) experiment.Treatment {
	treatment := experiment.Treatment{Rules: rules}
	if split != "" {
		treatment.Settings = []string{splitKey + "=" + split}
	}
	return treatment
}

// command returns what launches a benchmark under a treatment. It sets the variables with env(1) behind the launcher,
// which reaches every rank whatever the launcher forwards.
//
// pluginByName puts the plugin's folder on the loader's path, because NCCL 2.27.3 loads no plugin by its path. It is
// not the usual way, since other libraries in that folder could then replace the benchmark's own.
func (p *Plan) command(b Benchmark, treatment experiment.Treatment, pluginByName bool) []string {
	plugin := p.Plugin
	program := []string{p.findProgram(b)}
	if pluginByName && tunerlib.IsPath(plugin) {
		plugin = filepath.Base(p.Plugin)
		program = slices.Concat([]string{launch.Shell, "-c", prependLibraryPath, filepath.Dir(p.Plugin)}, program)
	}
	pin := config.Pin(treatment.Rules, config.FallbackNCCL, p.BaseTuner != "")
	variables := []string{
		tunerlib.Key + "=" + plugin,
		settings.Rules.Key + "=" + inline(treatment.Rules),
		settings.Fallback.Key + "=" + config.FallbackNCCL.String(),
		settings.Fingerprint.Key + "=" + pin,
		settings.Confirm.Key + "=1",
		settings.StatsDir.Key + "=",
	}
	if p.BaseTuner != "" {
		variables = append(variables, settings.BaseTuner.Key+"="+p.BaseTuner)
	}
	variables = append(variables, treatment.Settings...)
	sizes := strings.Fields(fmt.Sprintf("-b %d -e %d -f %d -c 1", b.Min, b.Max, b.Factor))
	return launch.Through(p.Launcher, launch.WithVariables(variables, slices.Concat(program, p.TestArgs, sizes)))
}

func (p *Plan) programPath(b Benchmark) string { return filepath.Join(p.Tests, b.program()) }

func (p *Plan) findProgram(b Benchmark) string {
	path := p.programPath(b)
	// With --export, srun may withhold the PATH on which this machine finds the benchmark.
	if found, err := exec.LookPath(path); err == nil && slices.ContainsFunc(p.Launcher, isExportOption) {
		return found
	}
	return path
}

func isExportOption(word string) bool { return strings.HasPrefix(word, "--export") }

// inline writes rules as the value of one variable.
func inline(rules []config.Rule) string { return strings.Join(config.Lines(rules), ";") }
