package sweep

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/measure/launch"
)

// A Plan is what a sweep measures, and how it starts the benchmarks. A folder holds one plan's launches.
type Plan struct {
	Launcher []string `json:"launcher"`
	Tests    string   `json:"tests"` // the folder of nccl-tests' binaries; empty for PATH
	TestArgs []string `json:"test_args"`
	Tracks   []Track  `json:"tracks"`
	Plugin   string   `json:"-"` // may move between resumptions
}

// A Track is the sizes that one launch of a benchmark goes through.
type Track struct {
	Collective config.Collective `json:"collective"`
	Min        uint64            `json:"min_bytes"`
	Max        uint64            `json:"max_bytes"`
	Factor     uint64            `json:"factor"`
}

func (t Track) sizes() []uint64 {
	sizes := []uint64{t.Min}
	for size := t.Min; size <= t.Max/t.Factor; size *= t.Factor {
		sizes = append(sizes, size*t.Factor)
	}
	return sizes
}

func (t Track) String() string {
	return fmt.Sprintf("%s %s to %s", t.Collective, config.FormatSize(t.Min), config.FormatSize(t.Max))
}

// Binary returns the name of the benchmark for a collective.
func Binary(collective config.Collective) string {
	return strings.NewReplacer("all", "all_", "scatter", "_scatter").Replace(collective.String()) + "_perf"
}

// rulesFor gives each size its choice. A rule starts just above half its size,
// because nccl-tests rounds sizes down to whole elements, and warms up at every doubling.
func (t Track) rulesFor(choices []config.Choice) []config.Rule {
	var rules []config.Rule
	for i, size := range t.sizes() {
		rule := config.CatchAll()
		rule.Collective, rule.Min.Bytes, rule.Max.Bytes, rule.Choice = t.Collective, size/2+1, size, choices[i]
		rules = append(rules, rule)
	}
	return append(rules, config.CatchAll())
}

func inline(rules []config.Rule) string {
	lines := make([]string, len(rules))
	for i, rule := range rules {
		lines[i] = rule.String()
	}
	return strings.Join(lines, ";")
}

// command sets the variables with env(1) behind the launcher, which reaches every rank whatever the launcher forwards.
func (p *Plan) command(t Track, rules []config.Rule) []string {
	size := func(bytes uint64) string { return strconv.FormatUint(bytes, 10) }
	argv := slices.Concat([]string{
		"env",
		tunerlib.Key + "=" + p.Plugin,
		settings.Rules.Key + "=" + inline(rules),
		settings.Fallback.Key + "=" + config.FallbackNCCL.String(),
		settings.Fingerprint.Key + "=" + config.Fingerprint(rules, config.FallbackNCCL),
		settings.Confirm.Key + "=1",
		settings.StatsDir.Key + "=",
	}, p.benchmark(t), p.TestArgs, []string{"-b", size(t.Min), "-e", size(t.Max), "-f", size(t.Factor), "-c", "1"})
	// These launchers join their arguments for a remote shell.
	if len(p.Launcher) > 0 && slices.Contains([]string{"ssh", "rsh", "pdsh", "clush"}, filepath.Base(p.Launcher[0])) {
		argv = []string{launch.Quote(argv)}
	}
	return slices.Concat(p.Launcher, argv)
}

func (p *Plan) benchmark(t Track) []string {
	path := filepath.Join(p.Tests, Binary(t.Collective))
	// env would take a path with = in it for one more variable.
	if strings.Contains(path, "=") {
		return []string{"nice", "-n", "0", path}
	}
	return []string{path}
}

// CheckTestArgs refuses arguments that would undo the sweep's own, or make its times useless.
func CheckTestArgs(args []string) error {
	reserved := map[string]string{
		"-b": "use --min-size", "--minbytes": "use --min-size", "-e": "use --max-size", "--maxbytes": "use --max-size",
		"-f": "use --factor", "--stepfactor": "use --factor", "-i": "use --factor", "--stepbytes": "use --factor",
		"-c": "validation stays on", "--check": "validation stays on",
		"-m": "it hides the size from the tuner", "--agg_iters": "it hides the size from the tuner",
		"-C": "CPU times say nothing about the collective", "--report_cputime": "CPU times say nothing about the collective",
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "--") {
			name = name[:min(2, len(name))]
		}
		if why, ok := reserved[name]; ok {
			return fmt.Errorf("%s cannot be passed to nccl-tests: %s", name, why)
		}
	}
	return nil
}
