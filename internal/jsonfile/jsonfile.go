// Package jsonfile reads and writes the JSON files of our folders.
package jsonfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Read decodes a file.
func Read(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// ReadVersioned refuses a file unless its "version" is from 1 to the newest that the caller knows.
func ReadVersioned(path string, newest int, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The version is read alone first, because another version's fields may have other types.
	var header struct{ Version int }
	if err = json.Unmarshal(text, &header); err == nil && (header.Version < 1 || header.Version > newest) {
		return fmt.Errorf("%s has format version %d, and this gotuner reads up to version %d",
			path, header.Version, newest)
	}
	if err := cmp.Or(err, json.Unmarshal(text, into)); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// Write replaces a file, whole or not at all.
func Write(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o666, renameio.WithTempDir(filepath.Dir(path)))
}
