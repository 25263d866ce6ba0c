package command_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/rules/lint"
	"gotuner/test/harness"
)

type findings struct{ Findings []lint.Finding }

func TestCheckExitCodes(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("good", goodRules)
	s.write("warned", "broadcast,0,1,tree,ll,*,*,*\n"+goodRules)
	s.write("bad", goodRules+"allreduce,0\n")
	assert.Equal(t, result{}, s.gotuner(0, "check", "--strict", "good"))
	assert.Equal(t, "warned:1: warning: this rule never applies: NCCL never offers tree/ll for broadcast\n",
		s.gotuner(0, "check", "warned").out)
	s.gotuner(1, "check", "--strict", "warned")
	assert.Equal(t, "missing: error: no such file or directory\n"+
		"bad:3: error: column 3: too few columns: the line ends before max_bytes\n",
		s.gotuner(1, "check", "missing", "good", "bad").out)
	s.write("binary", "\x00\x01")
	assert.Equal(t, "binary: error: is a binary file (it holds NUL bytes); save it as CSV in UTF-8\n",
		s.gotuner(1, "check", "binary").out)
	assert.JSONEq(t, `{"findings": []}`, s.gotuner(0, "check", "--json", "good").out)
}

func TestMisuseExitsWithTwo(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, args := range []string{
		"chek", "check", "check --nonsense f", "explain f",
		"explain f --nodes 4 --ranks 2", "explain f --nodes 1 --ranks 2 --size 1M",
		"explain f --nodes 1 --ranks 2 --collective alltoall", "fingerprint f --fallback tree",
		"selftest mpirun", "selftest --filter=Nothing",
		"optimize", "optimize . --min-gain 0.05", "optimize rign=.",
		"sweep", "sweep --out d --channels 128", "sweep --out d --test-args=-c0", "stats",
	} {
		assert.Contains(t, s.gotuner(2, strings.Fields(args)...).errOut, "--help", args)
	}
}

func TestHelpCompletionAndVersion(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, command := range strings.Fields("check explain fingerprint settings selftest optimize sweep stats version") {
		assert.Regexp(t, `(?s)Examples:.*gotuner `+command+`.*--json`, s.gotuner(0, command, "--help").out)
	}
	assert.Contains(t, s.gotuner(0, "completion", "bash").out, "gotuner")
	assert.Contains(t, s.gotuner(0, "__complete", "explain", "--collective", "").out, "reducescatter")
	h := harness.StartHost(t, harness.Library(t)).Open(0)
	assert.Regexp(t, `^gotuner \d+\.\d+\.\d+`, s.gotuner(0, "version").out)
	assert.Regexp(t, `^0 \d+\.\d+\.\d+`, h.Line("version"))
}

func TestCheckFindsTheDeadRulesOfNVIDIAsExample(t *testing.T) {
	t.Parallel()
	var dead []int
	r := newShell(t).gotuner(0, "check", "--json", harness.Shared(t, "public/rules/nccl_tuner.conf"))
	for _, f := range decode[findings](t, r).Findings {
		if strings.Contains(f.Message, "never applies") {
			dead = append(dead, f.Line)
		}
	}
	assert.Equal(t, []int{30, 40, 45}, dead)
}

// A config demonstrates a warning by naming its kind in a comment on that line.
func TestConfigsPassCheckOrDemonstrateTheirWarnings(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(filepath.Join(harness.Root(), "configs", "*.conf"))
	require.NotEmpty(t, paths)
	s := newShell(t)
	for _, path := range paths {
		text := s.expect(0, "cat", path).out
		assert.Regexp(t, "illustration|Measured", text)
		var want, got []lint.Finding
		for i, line := range strings.Split(text, "\n") {
			if parts := regexp.MustCompile(`# warns: ([\w-]+)`).FindStringSubmatch(line); parts != nil {
				want = append(want, lint.Finding{Line: i + 1, Kind: parts[1]})
			}
		}
		for _, f := range decode[findings](t, s.gotuner(0, "check", "--json", path)).Findings {
			got = append(got, lint.Finding{Line: f.Line, Kind: f.Kind})
		}
		assert.Equal(t, want, got, path)
	}
}

func TestExplain(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("f", `allreduce,0,max,ring,ll,*,4..,*
allreduce,0,max,pat,simple,*,*,*
allreduce,0,max,ring,ll128,*,*,*,9
allreduce,0,max,tree,ll128,*,*,*,*,1
allreduce,0,1K/rank,tree,ll,2,*,*
allreduce,1M,max,nvls,simple,*,*,*`)
	base := strings.Fields("explain f --nodes 2 --ranks 16 --collective allreduce")
	explain := func(more string) string { return s.gotuner(0, slices.Concat(base, strings.Fields(more))...).out }
	assert.Equal(t, `COLLECTIVE  FROM   TO    CHOICE          BY
allreduce   0      16K   tree/ll (2 ch)  line 5
allreduce   16K+1  1M-1  ring/simple     fallback
allreduce   1M     max   nvls/simple     line 6; if not offered, ring/simple (fallback)
`, explain(""))
	assert.Equal(t, `line 1 loses: it needs nNodes 4.., not 2
line 2 loses: NCCL never offers pat/simple for allreduce
line 3 loses: it needs numPipeOps 9, not 1
line 4 loses: it needs regBuff 1
line 5 loses: it needs a size from 0 to 1K/rank
line 6 wins: nvls/simple
if NCCL does not offer nvls/simple: NCCL's choice (fallback)
`, explain("--size 1M --fallback nccl"))
	winners := map[string]string{"--pipe-ops 9": "3", "--reg-buff": "4", "--reg-buff 1": "4", "--reg-buff 0": "5"}
	for more, winner := range winners {
		assert.Contains(t, explain("--size 1 "+more), "line "+winner+" wins")
	}
	assert.Contains(t, explain("--size 1 --json"), `"line": 5,`)
}

func TestFingerprintIsThePlugins(t *testing.T) {
	t.Parallel()
	s := newShell(t, "NCCL_GOTUNER_FALLBACK=nccl")
	path := s.write("f", goodRules)
	printed := strings.TrimSpace(s.gotuner(0, "fingerprint", path).out)
	h := harness.StartHost(t, harness.Library(t), "NCCL_TUNER_CONFIG_FILE="+path,
		"NCCL_GOTUNER_FALLBACK=nccl", "NCCL_GOTUNER_FINGERPRINT="+printed)
	assert.Equal(t, harness.Success, h.Open(0).Init(0, 1, 8))
	assert.NotContains(t, s.gotuner(0, "fingerprint", "--fallback", "ring-simple", path).out, printed)
	s.gotuner(1, "fingerprint", s.write("bad", "bad"))
}

func TestSettingsShowValueDefaultAndSource(t *testing.T) {
	t.Parallel()
	s := newShell(t, "NCCL_GOTUNER_STRICT=on", "NCCL_CONF_FILE=my.conf", "NCCL_GOTUNER_STRIKT=1")
	s.write("my.conf", "#NCCL_GOTUNER_RULES=x\nNCCL_GOTUNER_STRICT=0\nNCCL_GOTUNER_FALLBACK=nccl\r\n")
	r := s.gotuner(0, "settings")
	assert.Regexp(t,
		`RULES +- +- +default\n.*FALLBACK +nccl +ring-simple +my.conf\n.*STRICT +TRUE +FALSE +environment`, r.out)
	assert.Contains(t, r.errOut, "did you mean NCCL_GOTUNER_STRICT?")
	assert.NotContains(t, r.out, "MAX_WARNINGS")
	assert.Contains(t, newShell(t, "NCCL_PARAM_DUMP_ALL=1").gotuner(0, "settings").out, "MAX_WARNINGS")
}
