package experiment_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/experiment"
)

type manifest struct {
	experiment.Manifest
	Note string
}

func open(dir string, version int, m *manifest) (*experiment.Folder, error) {
	return experiment.OpenFolder(dir, experiment.Format{ManifestName: "manifest.json", Version: version}, m)
}

func TestOnlyOneRunHoldsAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	folder, err := open(dir, 1, &manifest{})
	require.NoError(t, err)
	_, err = open(dir, 1, &manifest{})
	require.ErrorContains(t, err, "is running in")
	folder.Close()
	_, err = open(dir, 1, &manifest{})
	assert.NoError(t, err)
}

func TestManifestOfALaterVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	folder, err := open(dir, 2, &manifest{Note: "kept"})
	require.NoError(t, err)
	require.NoError(t, folder.Save())
	folder.Close()

	var read manifest
	_, err = open(dir, 1, &read)
	require.ErrorContains(t, err, "format version 2")
	_, err = open(dir, 3, &read)
	require.NoError(t, err)
	assert.Equal(t, manifest{experiment.Manifest{Version: 2}, "kept"}, read)
}

func TestFolderWithAForeignRuleFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, experiment.RuleFileName), nil, 0o644))
	_, err := open(dir, 1, &manifest{})
	assert.ErrorContains(t, err, "did not write")
}

func TestOnlyOurOwnRuleFileIsReplaced(t *testing.T) {
	var m manifest
	m.AddRuleFile("first")
	folder, err := open(t.TempDir(), 1, &m)
	require.NoError(t, err)
	for onDisk, wantName := range map[string]string{"first": "nccl_tuner.conf", "edited": "nccl_tuner.conf.new"} {
		require.NoError(t, os.WriteFile(folder.Path(experiment.RuleFileName), []byte(onDisk), 0o644))
		path, warnings, err := folder.Place(experiment.RuleFileName, "second")
		require.NoError(t, err)
		assert.Equal(t, folder.Path(wantName), path)
		assert.Equal(t, onDisk == "edited", warnings != nil)
	}
}
