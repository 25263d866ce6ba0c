package library_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/test/harness"
)

const (
	crashingRule      = "allgather,0,max,ring,simple,16,*,*\n"
	affectedRelease   = 23007
	unaffectedRelease = 22809

	unset = "unset"
)

// groupsBroadcasts returns the value that NCCL would read at its first broadcast.
func groupsBroadcasts(h *harness.Host) string { return h.Line("getenv NCCL_ALLGATHERV_ENABLE") }

func hostCalledBy(t *testing.T, release int, rules string, env ...string) *harness.Host {
	h := hostWith(t, rules, env...)
	h.Do("caller %d %s", release, harness.Fake(t, "libnccl.so"))
	return h
}

func TestGroupedBroadcastsAreTurnedOffUnlessTheReleaseIsSafe(t *testing.T) {
	t.Parallel()
	const failing = -affectedRelease // ncclGetVersion returns an error
	for release, want := range map[int]string{22809: unset, 22902: "0", 23102: "0", 23203: unset, failing: "0"} {
		h := hostCalledBy(t, release, crashingRule)
		mustInit(t, h, 0)
		assert.Equal(t, want, groupsBroadcasts(h), release)
		assert.Empty(t, h.Warnings, release)
		assert.Equal(t, "ring/simple (16 ch)", h.Ask(0, call(config.AllGather, 1024)).String())
	}
}

func TestGroupedBroadcastsAreTurnedOffByTheFileAndNotByTheShape(t *testing.T) {
	t.Parallel()
	for rules, want := range map[string]string{
		"allgather,0,max,ring,simple,16,4..,64": "0",
		"*,1G,1G,*,*,2,*,*":                     "0",
		"allgather,0,max,ring,simple,1,*,*":     unset,
		"allgather,0,max,ring,simple,*,*,*":     unset,
		"allgather,0,max,ring,simple,16,*,*,2":  unset,
		"broadcast,0,max,ring,simple,16,*,*":    unset,
		"*,0,max,tree,*,16,*,*":                 unset,
	} {
		h := hostCalledBy(t, affectedRelease, rules)
		require.Equal(t, harness.Success, h.Init(0, 1, 1))
		assert.Equal(t, want, groupsBroadcasts(h), rules)
	}
}

func TestGroupedBroadcastsStayAsTheUserSetThem(t *testing.T) {
	t.Parallel()
	isOther := func(line string) bool { return !strings.Contains(line, "grouped broadcasts") }
	for value, want := range map[string]struct {
		value    string
		warnings int
	}{"": {"0", 0}, "0": {"0", 0}, "1": {"1", 1}} {
		h := hostCalledBy(t, affectedRelease, crashingRule,
			"NCCL_ALLGATHERV_ENABLE="+value, "NCCL_GOTUNER_MAX_WARNINGS=0")
		mustInit(t, h, 0)
		mustInit(t, h, 1)
		assert.Equal(t, want.value, groupsBroadcasts(h))
		assert.Len(t, h.Warnings, want.warnings, value)
		assert.Len(t, slices.DeleteFunc(stderrOf(t, h), isOther), want.warnings, value)
	}
}

// A sweep refuses to compare launches whose settings differ, and only its candidates have channel counts.
func TestGroupedBroadcastsAreNoSettingOfTheUsersIfWeTurnedThemOff(t *testing.T) {
	t.Parallel()
	h := hostCalledBy(t, affectedRelease, crashingRule, "NCCL_GOTUNER_CONFIRM=1", "NCCL_BUFFSIZE=8")
	mustInit(t, h, 0)
	h.Do("setenv NCCL_CROSS_NIC 1")
	mustInit(t, h, 1)
	assert.Equal(t, "0", groupsBroadcasts(h))
	settings := recordsOf(t, h)[1].Settings
	assert.NotContains(t, settings, "NCCL_ALLGATHERV_ENABLE")
	assert.Subset(t, settings, map[string]string{"NCCL_BUFFSIZE": "8", "NCCL_CROSS_NIC": "1"})
}
