package library_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/record"
	"gotuner/test/harness"
)

// copyOfFake puts a fake library into the host's folder under another name, where it loads as a library of its own.
func copyOfFake(t *testing.T, h *harness.Host, fake, name string) string {
	contents, err := os.ReadFile(harness.Fake(t, fake))
	require.NoError(t, err)
	return harness.WriteFile(t, h.Dir, name, string(contents))
}

func TestCallerDecidesTheLogLevels(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fake, savedAs string
		release       int
		hip           string
		library       record.Library
		shift         int
	}{
		"NCCL":                {"libnccl.so", "libnccl.so.2", 23007, "", record.NCCL, 0},
		"NCCL in rccl folder": {"libnccl.so", "librccl/libnccl.so.2", 23007, "", record.NCCL, 0},
		"ROCm 6.4":            {"librccl.so", "librccl.so.1", 22203, "60443482", record.RCCL, 0},
		"ROCm 7.1":            {"librccl.so", "librccl.so.1", 22707, "70125424", record.RCCL, 0},
		"ROCm 7.2":            {"librccl.so", "librccl.so.1", 22707, "70226015", record.RCCL, 1},
		"later RCCL":          {"librccl.so", "librccl.so.1", 22803, "", record.RCCL, 1},
		"RCCL named as NCCL":  {"librccl.so", "libnccl.so.2", 22803, "", record.RCCL, 1},
		"RCCL by name alone":  {"libnccl.so", "librccl.so.1", 22803, "", record.RCCL, 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := hostWith(t, "bad\n"+treeRule, "FAKE_HIP_VERSION="+c.hip, "NCCL_GOTUNER_CONFIRM=1")
			h.Do("caller %d %s", c.release, copyOfFake(t, h, c.fake, c.savedAs))
			h.LevelShift = c.shift
			mustInit(t, h, 0)
			assert.Equal(t, "0 0", h.Line("loader-state"), "the host sees no trace of the look-ups")
			h.Offer(offerAllBut(treeLL))
			allreduce(h, 0, 1)
			h.Do("setenv NCCL_TUNER_CONFIG_FILE missing")
			require.Equal(t, harness.InvalidUsage, h.Init(1, 2, 16))

			assert.Len(t, h.Infos, 1)
			assert.Len(t, h.Warnings, 3, "the bad line, the cell that is not offered, and the failure")
			assert.Equal(t, c.library, recordsOf(t, h)[0].Library)
		})
	}
}

func TestCallerThatHidesItselfIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	for _, bystander := range []string{"libnccl.so", "librccl.so"} {
		h := hostWith(t, treeRule, "NCCL_GOTUNER_CONFIRM=1")
		h.Do("bystander %d %s", affectedRelease, harness.Fake(t, bystander))
		mustInit(t, h, 0) // from the program itself
		h.Do("caller %d %s", affectedRelease, harness.Fake(t, "libframework.so"))
		mustInit(t, h, 1)

		assert.Empty(t, h.Warnings)
		records := recordsOf(t, h)
		require.Len(t, records, 2)
		assert.Empty(t, records[0].Library)
		assert.Empty(t, records[1].Library)
	}
}

func TestCallerAmongTwoCopiesCounts(t *testing.T) {
	t.Parallel()
	for release, other := range map[int]int{affectedRelease: unaffectedRelease, unaffectedRelease: affectedRelease} {
		h := hostWith(t, crashingRule)
		h.Do("bystander %d %s", other, harness.Fake(t, "libnccl.so"))
		copyOfFake(t, h, "libnccl.so", "libnccl-second.so")
		h.Do("caller %d ./libnccl-second.so", release)
		require.NoError(t, os.Remove(h.Dir+"/libnccl-second.so"), "a library outlives its file")
		mustInit(t, h, 0)
		assert.Equal(t, release == affectedRelease, groupsBroadcasts(h) == "0", release)
	}
}
