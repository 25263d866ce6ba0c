package jsonfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type manifest struct {
	Version int `json:"version"`
	Steps   int `json:"steps"`
}

func TestAnOlderVersionIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "manifest.json")
	require.NoError(t, Write(path, manifest{1, 7}))
	var read manifest
	require.NoError(t, ReadVersioned(path, 2, &read))
	assert.Equal(t, manifest{1, 7}, read)
}

func TestARefusalNamesTheFileAndItsFault(t *testing.T) {
	path := filepath.Join(t.TempDir(), "manifest.json")
	for text, fault := range map[string]string{
		`{"version": 3, "steps": "many"}`: "has format version 3",
		`{"steps": 7}`:                    "has format version 0",
		`{"version": 2, "steps": "many"}`: "cannot unmarshal",
		`{"version": 2, "ste`:             "unexpected end",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		err := ReadVersioned(path, 2, &manifest{})
		require.ErrorContains(t, err, fault)
		require.ErrorContains(t, err, path)
	}
}
