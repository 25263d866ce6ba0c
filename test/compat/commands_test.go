package compat_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/match"
	"gotuner/test/harness"
)

// A use is a command line that a user's program may depend on. It runs in a copy of testdata/stored.
type use struct {
	name string
	args string // spaces separate them, and a no-break space stands for a space within one
	env  string
	// packed names an archive there that it needs. Traces of version 1 are packed, because they are mostly zeros.
	packed string
	// exact names the JSON fields whose values are promised too. Of the others, only the name and type are.
	exact string
	// hasJob says that ./job is the stand-in.
	hasJob bool
}

const (
	decisions   = "collective min_bytes max_bytes bytes line algorithm protocol channels"
	statsCounts = "communicators processes nodes ranks calls fallbacks differed collective from smallest largest " +
		"bytes fingerprint source fallback line rule hits passed_over"
	storedSweep = "sweep --collectives allreduce --plugin libgotuner.so --out sweep-v1 " +
		"--min-size 1M --max-size 64M "
	traceCounts = statsCounts + " traces nanos dropped_times type algorithm protocol channels replays timed_calls " +
		"replayed"
	tuneResult = "verdict rule fingerprint launches NCCL_MAX_CTAS"
	deployed   = "NCCL_TUNER_PLUGIN=libgotuner.so NCCL_TUNER_CONFIG_FILE=rules-v1/every-form.conf"
)

var uses = []use{
	{name: "version", args: "version --json"},
	{name: "settings", args: "settings --json", env: "NCCL_GOTUNER_STRIKT=1"},
	{name: "misuse", args: "check --no-such-flag"},
	{name: "check-clean", args: "check --json --strict sweep-v1/nccl_tuner.conf"},
	{name: "check-warnings", args: "check --json rules-v1/every-form.conf"},
	{name: "check-strict", args: "check --strict rules-v1/every-form.conf"},
	{name: "check-errors", args: "check --json rules-v1/bad-line.conf", exact: "file line column severity kind"},
	{name: "check-missing", args: "check --json missing.conf", exact: "severity kind"},

	{name: "fingerprint", args: "fingerprint --json rules-v1/every-form.conf", exact: "fingerprint rules fallback"},
	{name: "fingerprint-csv", args: "fingerprint --json --fallback nccl rules-v1/excel.csv", exact: "fingerprint"},
	{name: "fingerprint-bad-line", args: "fingerprint --json rules-v1/bad-line.conf", exact: "fingerprint rules"},
	{name: "explain-map", args: "explain --json rules-v1/every-form.conf --nodes 2 --ranks 16", exact: decisions},
	{
		name:  "explain-call",
		args:  "explain --json rules-v1/every-form.conf --nodes 1 --ranks 8 --collective allreduce --size 1G",
		exact: decisions,
	},

	{name: "stats", args: "stats --json stats-v1", exact: statsCounts},
	{name: "stats-skipped", args: "stats --json workload-v1", exact: statsCounts},
	{name: "stats-none", args: "stats rules-v1"},

	{name: "selftest", args: "selftest --json", env: deployed},
	{name: "selftest-no-plugin", args: "selftest --json"},

	{name: "optimize", args: "optimize --json sweep-v1 -o out.conf", exact: "rule files runs rows"},
	{name: "optimize-nothing", args: "optimize rules-v1"},

	// No benchmark can run in these two, so the result can only come from the stored logs.
	{name: "sweep-stored", args: storedSweep + "--json -- ./two-ranks", env: "RANKS_ARE_DOWN=1", exact: "rule"},
	{name: "sweep-incomplete", args: storedSweep + "--json --channels 8 --budget 1ns -- ./two-ranks", exact: "rule"},

	{name: "sweep-other-plan", args: storedSweep + "--factor 4 -- ./two-ranks"},
	{name: "sweep-dry-run", args: storedSweep + "--json --dry-run"},
	{
		name:  "sweep-workload",
		args:  "sweep --json --plugin libgotuner.so --out new --workload workload-v1 -- ./two-ranks",
		exact: "rule verified workload_calls",
	},

	{name: "diff", args: "diff --json sweep-v1/nccl_tuner.conf origin-v1/nccl_tuner.conf"},
	{name: "diff-none", args: "diff --json sweep-v1/nccl_tuner.conf sweep-v1/nccl_tuner.conf"},
	{name: "merge", args: "merge --json sweep-v1/nccl_tuner.conf origin-v1/nccl_tuner.conf -o out.conf"},
	{
		name: "verify",
		args: "verify sweep-v1/nccl_tuner.conf --json --plugin libgotuner.so --min-size 1M --max-size 64M " +
			"-- ./two-ranks",
		exact: "rule",
	},

	{name: "traces-wrapped", args: "stats --json traces-v1/wrapped", packed: "traces-v1", exact: traceCounts},
	{name: "traces-graph", args: "stats --json traces-v1/graph", packed: "traces-v1", exact: traceCounts},

	// There is no ./job, so these results can only come from the stored traces.
	{
		name:   "tune-stored",
		args:   "tune --out tune-v1 --min-gain 3% --json -- ./job",
		packed: "tune-v1",
		exact:  "verdict rule fingerprint launches",
	},
	{name: "tune-observed", args: "tune --out observed-v1 --json", packed: "observed-v1", exact: "phase"},
	{name: "tune-first", args: "tune --out new --json", exact: "phase"},
	{name: "tune-other-job", args: "tune --out tune-v1 -- ./other-job", packed: "tune-v1"},
	{name: "tune-failing", args: "tune --out new --json -- false", exact: "verdict"},

	// The archive has a folder for each way in which 3f34c2a could tune, finished or not.
	{
		name:   "tune-real-run",
		args:   "tune --out 3f34c2a/real-run --min-gain 3% --json -- ./job",
		packed: "3f34c2a",
		exact:  tuneResult,
	},
	{name: "tune-by-hand", args: "tune --out 3f34c2a/by-hand --min-gain 3% --next next.env", packed: "3f34c2a"},
	{
		name: "tune-metric",
		args: "tune --out 3f34c2a/metric --metric throughput:\u00a0([0-9.]+) --maximize --try NCCL_MAX_CTAS=16 " +
			"--try JOB_TAG=a\u00a0b --json -- ./job",
		env:    "NCCL_MAX_CTAS=32",
		packed: "3f34c2a",
		exact:  tuneResult,
	},
	{
		name:   "tune-settings",
		args:   "tune --out 3f34c2a/timed --min-gain 3% --try NCCL_MAX_CTAS=16 --json -- ./job",
		env:    "NCCL_MAX_CTAS=32",
		packed: "3f34c2a",
		exact:  tuneResult,
	},
	{
		name:   "run-tuned",
		args:   "run 3f34c2a/metric --json",
		packed: "3f34c2a",
		exact:  "NCCL_MAX_CTAS NCCL_GOTUNER_FINGERPRINT NCCL_GOTUNER_FALLBACK",
	},
	{name: "traces-v2", args: "stats --json 3f34c2a/stats", packed: "3f34c2a", exact: traceCounts},
}

func TestExitCodesJSONAndStoredFiles(t *testing.T) {
	for _, use := range uses {
		t.Run(use.name, func(t *testing.T) {
			result := runInStoredFiles(t, use)
			facts := []string{fmt.Sprint("exit code ", result.exitCode)}
			if strings.Contains(use.args, "--json") {
				var document any
				decoder := json.NewDecoder(strings.NewReader(result.stdout))
				decoder.UseNumber()
				require.NoError(t, decoder.Decode(&document), result.stderr)
				facts = append(facts, describeJSON(document, place{}, strings.Fields(use.exact))...)
			}
			slices.Sort(facts)
			requireNothingRemoved(t, "commands/"+use.name+".txt", slices.Compact(facts))
		})
	}
}

func runInStoredFiles(t *testing.T, use use) output {
	dir := harness.WorkDir(t)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/stored")))
	if use.packed != "" {
		require.Zero(t, run(t, dir, nil, "tar", "-xf", use.packed+".tar.xz").exitCode)
	}
	if use.hasJob {
		require.NoError(t, os.Symlink(harness.Built(t, "standin/job"), filepath.Join(dir, "job")))
	}
	env := append(strings.Fields(use.env),
		"LD_LIBRARY_PATH="+filepath.Dir(harness.Library(t)),
		"PATH="+filepath.Dir(harness.Built(t, "standin/all_reduce_perf"))+":"+os.Getenv("PATH"))
	args := strings.Split(use.args, " ")
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "\u00a0", " ")
	}
	return run(t, dir, env, harness.Built(t, "gotuner"), args...)
}

// A place is where a value stands in a JSON document.
type place struct {
	field       string // the nearest field's name
	path        string // such as .rules[].gain
	indexedPath string // such as .rules[2].gain
}

// describeJSON returns a line for each value: its path and type, or, for an exact field, its position and value.
func describeJSON(value any, at place, exact []string) (facts []string) {
	switch value := value.(type) {
	case nil:
		// A later release may fill in what this one leaves null.
	case map[string]any:
		for field, inner := range value {
			innerPlace := place{field, at.path + "." + field, at.indexedPath + "." + field}
			facts = append(facts, innerPlace.path+" exists")
			facts = append(facts, describeJSON(inner, innerPlace, exact)...)
		}
	case []any:
		for i, inner := range value {
			innerPlace := place{at.field, at.path + "[]", fmt.Sprintf("%s[%d]", at.indexedPath, i)}
			facts = append(facts, describeJSON(inner, innerPlace, exact)...)
		}
	default:
		facts = append(facts, fmt.Sprintf("%s is a %T", at.path, value))
		if slices.Contains(exact, at.field) {
			facts = append(facts, fmt.Sprintf("%s = %v", at.indexedPath, value))
		}
	}
	return facts
}

// The stored sweep was inconclusive at first, and found its rule in a second run. The ranks are down now.
func TestSweepFolderOfVersion2(t *testing.T) {
	result := runInStoredFiles(t, use{
		args: "sweep --collectives allreduce --plugin libgotuner.so --out sweep-v2 --min-size 2M --max-size 32M " +
			"--json -- ./two-ranks",
		env: "RANKS_ARE_DOWN=1",
	})
	require.Zero(t, result.exitCode, result.stderr)
	require.Contains(t, result.stdout, `"rule": "allreduce,2944K,23M,ring,simple,*,1,2"`)
	require.NotRegexp(t, "dropped|was edited", result.stderr)
}

// There is no ./job, so the result can only come from the stored traces.
func TestTuneFolderOfVersion1(t *testing.T) {
	result := runInStoredFiles(t, use{args: "tune --out tune-v1 --min-gain 3% --json -- ./job", packed: "tune-v1"})
	require.Zero(t, result.exitCode, result.stderr)

	var got struct {
		Gain        float64
		Fingerprint string
		Launches    int
		Warnings    []string
	}
	require.NoError(t, json.Unmarshal([]byte(result.stdout), &got))
	require.InDelta(t, 0.0603, got.Gain, 0.001)
	require.Equal(t, "84434c2eee4c37fe", got.Fingerprint)
	require.Equal(t, 3, got.Launches)
	require.Empty(t, got.Warnings)
}

// The file is what tune wrote on a GPU, over another tuner.
func TestOriginOfVersion1AndItsFingerprintOverABaseTuner(t *testing.T) {
	const file = "origin-v1/nccl_tuner.conf"
	lines, err := config.ReadLines(filepath.Join("testdata/stored", file))
	require.NoError(t, err)
	require.Equal(t, []origin.Origin{{
		Collective: config.AllReduce,
		Comm:       match.Comm{Nodes: 1, Ranks: 4},
		GPU:        "NVIDIA H200",
		Library:    "NCCL 2.32.3",
		BaseTuner:  "Example",
	}}, origin.Find(lines))

	result := runInStoredFiles(t, use{args: "fingerprint " + file, env: "NCCL_GOTUNER_BASE_TUNER=auto"})
	require.Equal(t, "e8feaf494821fca8\n", result.stdout)
}

// There is no ./job, so the result can only come from the stored traces, which are of version 2 too.
// The folder is that of a real run, with its switches and its lease.
func TestTuneFolderOfVersion2(t *testing.T) {
	result := runInStoredFiles(t, use{args: "tune --out tune-v2 --min-gain 3% --json -- ./job", packed: "tune-v2"})
	require.Zero(t, result.exitCode, result.stderr)
	require.Contains(t, result.stdout, `"fingerprint": "84434c2eee4c37fe"`)
	require.Contains(t, result.stdout, `"launches": 1`)
}

// There is no ./job, so the result can only come from the stored launches.
func TestWholeLaunchesOfVersion1(t *testing.T) {
	result := runInStoredFiles(t, use{
		args: `tune --out whole-launches-v1 --metric throughput:.([0-9.]+) --maximize ` +
			`--try NCCL_MAX_CTAS=16 --json -- ./job`,
	})
	require.Zero(t, result.exitCode, result.stderr)
	require.Contains(t, result.stdout, `"NCCL_MAX_CTAS": "16"`)
	require.Contains(t, result.stdout, `"rule": "allreduce,1728K,2432K,ring,simple,*,1,2"`)
	require.NotContains(t, result.stderr, "was edited")
}

func TestStatsOfVersion2(t *testing.T) {
	result := runInStoredFiles(t, use{args: "stats --json stats-v2", packed: "stats-v2"})
	require.Zero(t, result.exitCode, result.stderr)
	var got struct{ Communicators, Calls, Registered int }
	require.NoError(t, json.Unmarshal([]byte(result.stdout), &got))
	require.Equal(t, struct{ Communicators, Calls, Registered int }{12, 116, 36}, got)
}

func TestSettingsInARuleFile(t *testing.T) {
	result := runInStoredFiles(t, use{args: "run settings-v1.conf --print"})
	require.Contains(t, result.stdout, "export NCCL_IB_HCA=mlx5_0,mlx5_1\nexport NCCL_MAX_CTAS=16\n")

	// 3f34c2a listed them in a sentence. A merged file has no nccl.env beside it.
	result = runInStoredFiles(t, use{args: "merge whole-launches-v1/nccl_tuner.conf -o /dev/stdout"})
	require.Contains(t, result.stdout, "# gotuner setting 1: NCCL_MAX_CTAS=16\n")
}

func TestUnfinishedTuningsOfVersion2KeepTheirRecordsAndGoOn(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job several times")
	for _, folder := range []string{"searching", "confirming", "inconclusive"} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			result := runInStoredFiles(t, use{
				args: "tune --out 3f34c2a/" + folder + " --min-gain 3% --json -- ./job",
				env:  "STANDIN_CLOCK_RATE=70 STANDIN_PACE_MICROS=3000", packed: "3f34c2a", hasJob: true,
			})
			// The job's first evaluation is a lone stall, which leaves the verdict open if it falls under the rules.
			require.Contains(t, result.stdout, `"confirmed_steps"`, result.stderr)
			require.NotContains(t, result.stdout, `"incomplete"`)
			require.Contains(t, result.stdout, `"launches": 2`)
			require.NotContains(t, result.stderr, "watching the job")
		})
	}
}

// The folder is that of a --rules check which 3f34c2a left inconclusive.
func TestAnUnfinishedCheckOfVersion2GoesOn(t *testing.T) {
	harness.SkipIfShort(t, "tunes a job")
	result := runInStoredFiles(t, use{
		args: "tune --out given-v2 --rules given-v2/given.conf --min-gain 3% --json -- ./job",
		env:  "STANDIN_CLOCK_RATE=70 STANDIN_PACE_MICROS=3000", packed: "given-v2", hasJob: true,
	})
	require.Contains(t, result.stdout, `"confirmed_steps"`, result.stderr)
	require.Contains(t, result.stdout, `"launches": 2`)
	require.NotContains(t, result.stderr, "watching the job")
}

// The folder is that of a real run which was rechecked. It has traces of version 3, and switches of version 2.
func TestTuneFolderOfVersion3(t *testing.T) {
	result := runInStoredFiles(t, use{args: "tune --out tune-v3 --json -- ./job", packed: "tune-v3"})
	require.Zero(t, result.exitCode, result.stderr)
	require.Contains(t, result.stdout, `"fingerprint": "84434c2eee4c37fe"`)

	// The forecast is made from the findings of each segment.
	result = runInStoredFiles(t, use{args: "tune --out tune-v3 --observe-only --json -- ./job", packed: "tune-v3"})
	require.Zero(t, result.exitCode, result.stderr)

	result = runInStoredFiles(t, use{args: "stats tune-v3/live/records", packed: "tune-v3"})
	require.Zero(t, result.exitCode, result.stderr)
	require.Contains(t, result.stdout, "allreduce")
}

// There is no ./job, so the result can only come from the stored launches.
func TestRuleLaunchesOfVersion1(t *testing.T) {
	result := runInStoredFiles(t, use{args: "tune --out rule-launches-v1 --json -- ./job"})
	require.Zero(t, result.exitCode, result.stderr)
	require.Contains(t, result.stdout, `"rule": "allreduce,1728K,2432K,ring,simple,*,1,2"`)
}

// The folder is that of a job under run --live. It has stats of version 3, and a status and a request of version 1.
func TestLiveFolderOfVersion1(t *testing.T) {
	result := runInStoredFiles(t, use{args: "status live-v1 --json", packed: "live-v1"})
	require.Contains(t, result.stdout, `"fingerprint": "e47afd57009e05e0"`, result.stderr)
	result = runInStoredFiles(t, use{args: "stats live-v1", packed: "live-v1"})
	require.Regexp(t, `(?s)Ran under a controller's rules.*Rank 3 `, result.stdout, result.stderr)

	// A new start under the same rules is switched to those that were applied.
	result = runInStoredFiles(t, use{
		args: "run live-v1/live/baseline.conf --live live-v1 -- ./job",
		env:  "STANDIN_STEPS=1000 STANDIN_PACE_MICROS=5000", packed: "live-v1", hasJob: true,
	})
	require.Contains(t, result.stdout, "switched gradients", result.stderr)
}
