package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/measure/report"
)

func variablesOf(t *testing.T, rules, settings string, options Options) ([]string, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nccl_tuner.conf"), []byte(rules), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nccl.env"), []byte(settings), 0o644))
	source, err := Find(dir)
	require.NoError(t, err)
	file, err := config.Read(source.RulesPath)
	require.NoError(t, err)
	variables, _, err := source.Variables(file, options)
	return variables, err
}

var anyPlugin = Options{Plugin: "/opt/libgotuner.so"}

func TestEnvFileIsReadAsAShellWould(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for line, want := range map[string]string{
		`A=1`:                        "1",
		` export A = "x y" # why`:    "x y",
		`A==mlx5_0,mlx5_1`:           "=mlx5_0,mlx5_1",
		`A=`:                         "",
		`A= # none`:                  "",
		`A=a#b`:                      "a#b",
		`A=1;`:                       "1",
		`A='it'\''s $HOME '`:         "it's $HOME ",
		`A=a\ b`:                     "a b",
		`A="say \"hi\""`:             `say "hi"`,
		`A=^lo,docker*`:              "^lo,docker*",
		`export A=${HOME}/topo.xml`:  "/home/me/topo.xml",
		`A=~/topo.xml`:               "/home/me/topo.xml",
		`A=$((8*1024*1024))`:         "8388608",
		`A=${NOT_SET_ANYWHERE:-low}`: "low",
		"B=2\nA=$B$B":                "22",
	} {
		variables, err := variablesOf(t, "", line, anyPlugin)
		require.NoError(t, err, line)
		assert.Contains(t, variables, "A="+want, line)
	}
}

func TestEnvFileIsRefusedByLine(t *testing.T) {
	for _, line := range []string{
		"A=$(id)", "A=`id`", "A=<(id)", "A=$NOT_SET_ANYWHERE", "A=1 B=2", "A=a b", "A=1; B=2", "A=1 && id", "A=1 >file",
		"A=(1 2)", "A='open", `A=1\`, "A=$((1/0))", "unset A", "source other.env", "NCCL_GOTUNER_FINGERPRINT=",
	} {
		_, err := variablesOf(t, "", "B=1\n"+line, anyPlugin)
		assert.ErrorContains(t, err, "nccl.env:2: ", line)
	}
}

func TestTheValueThatWasProvenIsDeployed(t *testing.T) {
	for _, value := range []string{"--tag #3", `"quoted"`, "it's", "a, b; ", "$HOME `id` \\", "50% ünï", "~", " x"} {
		result := &report.Tuning{Settings: map[string]string{"NCCL_X": value}}
		asReleased := "# It was measured with these settings: NCCL_X=" + value + "\n"
		for name, files := range map[string][2]string{
			"folder":          {report.TuneRuleFile(result), report.SettingsFile(result)},
			"rule file alone": {report.TuneRuleFile(result), ""},
			"nccl.env alone":  {"", report.SettingsFile(result)},
			"3f34c2a's":       {asReleased, "NCCL_X=" + value + "\n"},
		} {
			variables, err := variablesOf(t, files[0], files[1], anyPlugin)
			require.NoError(t, err, "%s: %s", name, value)
			assert.Contains(t, variables, "NCCL_X="+value, name)
		}
	}
}

func TestARuleFileSetsNothingThatCanLoadCode(t *testing.T) {
	for _, setting := range []string{
		"LD_PRELOAD=x", "PYTHONPATH=x", "BASH_ENV=x", "BATCH=2", "NCCL_NET_PLUGIN=x", "NCCL_ENV_PLUGIN=x",
		"NCCL_IBVERBS_LIB=x", "NCCL_CONF_FILE=x", "NCCL_TUNER_CONFIG_PATH=x", "NCCL_NEW=/x", "NCCL_NEW=libx.so",
	} {
		rules := "# gotuner setting 1: " + setting
		name, value, _ := strings.Cut(setting, "=")
		for _, other := range []string{"", "other"} {
			t.Setenv(name, other)
			_, err := variablesOf(t, rules, "", anyPlugin)
			assert.ErrorContains(t, err, "export "+setting)
		}
		variables, err := variablesOf(t, rules, setting, anyPlugin)
		require.NoError(t, err, "nccl.env has it")
		assert.Contains(t, variables, setting)

		t.Setenv(name, value)
		variables, err = variablesOf(t, rules, "", anyPlugin)
		require.NoError(t, err, "the environment has it")
		assert.Contains(t, variables, setting, "so that a launcher forwards it")
	}
	_, err := variablesOf(t, "# gotuner setting 1: NCCL_TUNER_PLUGIN=none", "", anyPlugin)
	assert.ErrorContains(t, err, "gotuner sets itself")
}

func TestAMalformedSettingIsRefusedByLine(t *testing.T) {
	for _, text := range []string{"1: NCCL_A", "1: NCCL_A=5%", "1: A B=1", "1: NCCL_B=2", "2: NCCL_A=1"} {
		_, err := variablesOf(t, "# gotuner setting 1: NCCL_B=1\n# gotuner setting "+text, "", anyPlugin)
		assert.ErrorContains(t, err, "nccl_tuner.conf:2: ", text)
	}
}

func TestRulesThatNoVariableHoldsAreRefused(t *testing.T) {
	rules := strings.Repeat("allreduce,0,1M,tree,ll,*,*,*\n", 5000)
	_, err := variablesOf(t, rules, "", Options{Plugin: "x", IsInline: true})
	assert.ErrorContains(t, err, "that a variable holds")
}

// A test's binary has no library beside it.
func TestAMissingLibraryIsNoReasonToRunUntuned(t *testing.T) {
	t.Setenv("NCCL_TUNER_PLUGIN", "")
	_, err := variablesOf(t, "", "", Options{})
	assert.ErrorContains(t, err, "--plugin")
}
