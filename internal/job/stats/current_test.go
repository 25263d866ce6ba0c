package stats

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAnEarlierStartIsNotCurrent(t *testing.T) {
	fileOf := func(fingerprint, commID string, created, modified int64) File {
		d := Description{Fingerprint: fingerprint, CommID: commID, Created: time.Unix(created, 0)}
		return File{Description: d, modified: time.Unix(modified, 0)}
	}
	for name, c := range map[string]struct {
		older, newer File
		current      int
	}{
		"a restart under new rules":    {fileOf("a", "1", 10, 20), fileOf("b", "2", 30, 40), 1},
		"the same without IDs":         {fileOf("a", noCommID, 10, 20), fileOf("b", noCommID, 30, 40), 1},
		"ranks that differ, and hang":  {fileOf("a", "1", 10, 10), fileOf("b", "1", 11, 11), 2},
		"ranks that differ, and no ID": {fileOf("a", noCommID, 10, 12), fileOf("b", noCommID, 11, 12), 2},
	} {
		assert.Len(t, (&Summary{Files: []File{c.older, c.newer}}).CurrentFiles(), c.current, name)
	}
}
