package desk

import (
	"fmt"
	"os"

	"gotuner/internal/jsonfile"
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
	return jsonfile.ReadVersioned(path, version, into)
}
