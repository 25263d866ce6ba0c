package sweep

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/measure/launch"
)

// These launchers join their arguments into one line for a remote shell.
var remoteShells = []string{"ssh", "rsh", "pdsh", "clush"}

// prependLibraryPath is a shell script that puts its first argument on the loader's path, and runs the others.
// Only a shell on the rank knows the path that the launcher gave it.
const prependLibraryPath = `export LD_LIBRARY_PATH="$0${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; exec "$@"`

// A launchStyle says how a launch departs from the usual one.
type launchStyle struct {
	// pluginByName puts the plugin's folder on the loader's path, because NCCL 2.27.3 loads no plugin by its path.
	// It is not the usual way, since other libraries in that folder could then replace the benchmark's own.
	pluginByName bool
	// survey runs only the smallest size, with NCCL's log of its start.
	survey bool
}

// command returns what launches a benchmark under some rules. It sets the variables with env(1) behind the launcher,
// which reaches every rank whatever the launcher forwards.
func (p *Plan) command(b Benchmark, rules []config.Rule, style launchStyle) []string {
	plugin := p.Plugin
	program := p.programWords(b)
	if style.pluginByName && tunerlib.IsPath(plugin) {
		plugin = filepath.Base(p.Plugin)
		program = slices.Concat([]string{"/bin/sh", "-c", prependLibraryPath, filepath.Dir(p.Plugin)}, program)
	}
	variables := []string{
		tunerlib.Key + "=" + plugin,
		settings.Rules.Key + "=" + inline(rules),
		settings.Fallback.Key + "=" + config.FallbackNCCL.String(),
		settings.Fingerprint.Key + "=" + config.Fingerprint(rules, config.FallbackNCCL),
		settings.Confirm.Key + "=1",
		settings.StatsDir.Key + "=",
	}
	if style.survey {
		variables = append(variables, logInit...)
		b.Max = b.Min
	}
	sizes := strings.Fields(fmt.Sprintf("-b %d -e %d -f %d -c 1", b.Min, b.Max, b.Factor))
	argv := slices.Concat([]string{"env"}, variables, program, p.TestArgs, sizes)
	if len(p.Launcher) > 0 && slices.Contains(remoteShells, filepath.Base(p.Launcher[0])) {
		argv = []string{launch.Quote(argv)}
	}
	return slices.Concat(p.Launcher, argv)
}

func (p *Plan) programPath(b Benchmark) string { return filepath.Join(p.Tests, b.program()) }

func (p *Plan) programWords(b Benchmark) []string {
	path := p.programPath(b)
	// env would take a path with = in it for one more variable, so a command that does nothing comes first.
	if strings.Contains(path, "=") {
		return []string{"nice", "-n", "0", path}
	}
	return []string{path}
}

// inline writes rules as the value of one variable.
func inline(rules []config.Rule) string {
	lines := make([]string, len(rules))
	for i, rule := range rules {
		lines[i] = rule.String()
	}
	return strings.Join(lines, ";")
}

// reservedTestArgs are the options of nccl-tests that would undo the sweep's own, or make its times useless.
var reservedTestArgs = []struct{ short, long, reason string }{
	{"-b", "--minbytes", "use --min-size"},
	{"-e", "--maxbytes", "use --max-size"},
	{"-f", "--stepfactor", "use --factor"},
	{"-i", "--stepbytes", "use --factor"},
	{"-c", "--check", "validation stays on"},
	{"-m", "--agg_iters", "it hides the size from the tuner"},
	{"-C", "--report_cputime", "CPU times say nothing about the collective"},
}

func checkTestArgs(args []string) error {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "--") {
			name = name[:min(2, len(name))] // a short option may be joined to its value
		}
		for _, reserved := range reservedTestArgs {
			if name == reserved.short || name == reserved.long {
				return fmt.Errorf("%s cannot be passed to nccl-tests: %s", name, reserved.reason)
			}
		}
	}
	return nil
}
