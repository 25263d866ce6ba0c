package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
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

func TestSettingsAreReadAsPeopleWriteThem(t *testing.T) {
	options := Options{Plugin: "libgotuner.so"}
	variables, err := variablesOf(t, "", "A=1\n export B = \"x y\" # why\nC==mlx5_0,mlx5_1\nD=\nE=a#b", options)
	require.NoError(t, err)
	assert.Equal(t, []string{"A=1", "B=x y", "C==mlx5_0,mlx5_1", "D=", "E=a#b"}, variables[len(variables)-5:])

	_, err = variablesOf(t, "", "A=1\nNCCL_GOTUNER_FINGERPRINT=", options)
	assert.ErrorContains(t, err, "nccl.env:2: gotuner sets")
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
