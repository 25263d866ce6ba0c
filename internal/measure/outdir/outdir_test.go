package outdir_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/outdir"
)

func TestOnlyOneRunHoldsAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	lock, err := outdir.Lock(dir)
	require.NoError(t, err)
	_, err = outdir.Lock(dir)
	require.ErrorContains(t, err, "is running in")
	require.NoError(t, lock.Close())
	_, err = outdir.Lock(dir)
	assert.NoError(t, err)
}

func TestManifestOfALaterVersionOrBesideAForeignRuleFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "manifest.json")
	var manifest struct{ Version int }
	require.NoError(t, outdir.ReadManifest(path, 1, &manifest))

	require.NoError(t, os.WriteFile(filepath.Join(dir, outdir.RuleFileName), nil, 0o644))
	require.ErrorContains(t, outdir.ReadManifest(path, 1, &manifest), "did not write")

	require.NoError(t, outdir.WriteManifest(path, map[string]int{"version": 2}))
	require.ErrorContains(t, outdir.ReadManifest(path, 1, &manifest), "format version 2")
	require.NoError(t, outdir.ReadManifest(path, 2, &manifest))
	assert.Equal(t, 2, manifest.Version)
}

func TestOnlyOurOwnRuleFileIsReplaced(t *testing.T) {
	dir := t.TempDir()
	var written outdir.Written
	for _, c := range []struct{ onDisk, wantName string }{
		{"first", "nccl_tuner.conf"}, {"edited", "nccl_tuner.conf.new"},
	} {
		written.Add("first")
		require.NoError(t, os.WriteFile(filepath.Join(dir, outdir.RuleFileName), []byte(c.onDisk), 0o644))
		path, warning, err := written.Place(dir, "second")
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(dir, c.wantName), path)
		assert.Equal(t, c.onDisk == "edited", warning != "")
	}
}
