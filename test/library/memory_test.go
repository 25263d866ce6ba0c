package library_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/test/harness"
)

var catches = flag.String("catches", "", "the planted `faults` that the memory checker must catch, separated by commas")

// A checker that catches nothing would pass every other test too.
func TestMemoryCheckerCatchesPlantedFaults(t *testing.T) {
	t.Parallel()
	if *catches == "" {
		t.Skip("make test-memory runs this")
	}
	for fault := range strings.SplitSeq(*catches, ",") {
		t.Run(fault, func(t *testing.T) {
			h := unopenedHostWith(t, harness.TestBuild(t), treeRule, "PLANTED_FAULT="+fault).Open(0)
			h.Send("init 0 1 8\nfinalize 0")
			stderr, err := h.Wait()
			assert.Error(t, err)
			if fault == "leak" {
				assert.Regexp(t, "definitely lost|detected memory leaks", stderr)
			} else {
				assert.Regexp(t, "Invalid write|heap-buffer-overflow", stderr)
			}
		})
	}
}
