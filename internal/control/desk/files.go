package desk

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// mostFileBytes has room for a request with the largest rule file.
const mostFileBytes = 64 << 20

// These files have the whole text of the rules that a status sums up.
const (
	BaselineName = "live/baseline.conf"
	InForceName  = "live/in-force.conf"
)

func readVersioned(path string, version int, into any) error {
	// Opening a FIFO would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > mostFileBytes {
		return fmt.Errorf("%s is no regular file of at most %d MiB", path, mostFileBytes>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}

	// The version is read alone first, because another version's fields may have other types.
	var header struct{ Version int }
	if err = json.Unmarshal(text, &header); err == nil && header.Version != version {
		err = fmt.Errorf("it has format version %d, and this gotuner reads version %d", header.Version, version)
	}
	if err := cmp.Or(err, json.Unmarshal(text, into)); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return replace(path, append(text, '\n'))
}

func replace(path string, contents []byte) error {
	return renameio.WriteFile(path, contents, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}
