package library_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

const (
	groupEvent, collEvent, proxyOpEvent, kernelChEvent, collAPIEvent = 0x1, 0x2, 0x8, 0x40, 0x200
	ownClockEvents                                                   = 0xf02
)

func withBaseProfiler(t *testing.T, abi, mask int, env ...string) []string {
	library := harness.Fake(t, fmt.Sprintf("libnccl-profiler-v%d.so", abi))
	return append(env, "NCCL_GOTUNER_BASE_PROFILER="+library, fmt.Sprint("FAKE_PROFILER_MASK=", mask))
}

func seenByBase(t *testing.T, h *harness.Host) []string {
	text, err := os.ReadFile(filepath.Join(h.Dir, "profiler.log"))
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// oneAllreduce has all events that NCCL reports for a collective, if they are asked for.
const oneAllreduce = `
	group-api 0 1 0
	coll-api 0 2 1 AllReduce 256 ncclFloat32 0 0
	stop 2
	stop 1
	kernel 0 1 1000 2000
	event 1 0 3 0
	coll 0 4 2 AllReduce 256 ncclFloat32 RING SIMPLE 1
	stop 4
	stop 3
	event 8 0 5 4
	stop 5
	kernel-start 0 6 4 0 1000
	kernel-stop 6 2000
	gpu-passes 3000`

func TestABaseProfilerGetsTheEventsThatItWouldGetAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		abi, mask int
		want      []string
	}{
		"as Inspector": {5, collEvent | kernelChEvent, []string{
			"start 1: type 100, context 1, parent 0", "start 2: type 200, context 1, parent 1", "stop 2", "stop 1",
			"start 3: type 1, context 1, parent 0", "start 4: type 2, context 1, parent 2", "stop 4", "stop 3",
			"start 5: type 40, context 1, parent 4", "state 5: 22 at 2000", "stop 5",
		}},
		"as CoMMA": {4, groupEvent | collEvent | proxyOpEvent, []string{
			"start 1: type 1, context 1, parent 0", "start 2: type 2, context 1, parent 1", "stop 2", "stop 1",
			"start 3: type 8, context 1, parent 2", "stop 3",
		}},
		"only calls": {5, collAPIEvent, []string{
			"start 1: type 100, context 1, parent 0", "start 2: type 200, context 1, parent 1", "stop 2", "stop 1",
		}},
		"nothing": {5, 0, nil},
	} {
		for _, hasDriver := range []bool{true, false} {
			t.Run(fmt.Sprint(name, hasDriver), func(t *testing.T) {
				t.Parallel()
				h := tracingHost(t, withBaseProfiler(t, c.abi, c.mask)...)
				if hasDriver {
					withDriver(t, h)
				}
				startRank(t, h, 0, 3)
				if hasDriver {
					assert.Equal(t, ownClockEvents|c.mask, h.Number("mask"))
				}
				doAll(h, oneAllreduce)
				h.Do("profiler-finalize 0")

				want := slices.Concat([]string{"init: rank 3 of 16 on 2 nodes"}, c.want, []string{"finalize 1"})
				assert.Equal(t, want, seenByBase(t, h))
				ops := onlyTrace(t, h).Ops
				require.Len(t, ops, 1)
				assert.Equal(t, uint64(1024), ops[0].Bytes)
			})
		}
	}
}

func TestABaseProfilerGetsWhatIsOfAnotherProcessUntouched(t *testing.T) {
	t.Parallel()
	h := withDriver(t, tracingHost(t, withBaseProfiler(t, 4, proxyOpEvent)...))
	startRank(t, h, 0, 0)
	doAll(h, "foreign-context 1\nforeign-handle 1\nevent 8 1 2 1")
	assert.Contains(t, seenByBase(t, h), "start 1: type 8, context 7e0000002000, parent 7e0000001000")
}

func TestABaseProfilerKnowsACapturedCallAtAnyLaterReplay(t *testing.T) {
	harness.SkipIfShort(t, "plays more calls than there are pairs of handles")
	t.Parallel()
	h := withDriver(t, tracingHost(t, withBaseProfiler(t, 5, collEvent, "FAKE_PROFILER_LATER_MASK=0")...))
	startRank(t, h, 0, 0)
	doAll(h, "group-api 0 1 0\ncoll-api 0 2 1 AllReduce 256 ncclFloat32 0 1\nstop 2\nstop 1\nplay 0 1 70000")
	assert.Equal(t, ownClockEvents, h.Number("mask"), "ours stay when the base wants no more")

	startRank(t, h, 1, 0) // which asks for its events again
	h.Do("coll 0 3 2 AllReduce 256 ncclFloat32 RING SIMPLE 1")
	seen := seenByBase(t, h)
	assert.Equal(t, "start 3: type 2, context 1, parent 2", seen[len(seen)-1])
}

func TestABaseProfilerCanAskForMoreEventsLater(t *testing.T) {
	t.Parallel()
	later := fmt.Sprint("FAKE_PROFILER_LATER_MASK=", proxyOpEvent)
	h := withDriver(t, tracingHost(t, withBaseProfiler(t, 5, kernelChEvent, later)...))
	startRank(t, h, 0, 0)
	doAll(h, "group-api 0 1 0\nstop 1\ngroup-api 0 1 0")
	assert.Equal(t, ownClockEvents|proxyOpEvent, h.Number("mask"))
}

func TestOursGoesOnWithoutABaseProfilerThatCannotRun(t *testing.T) {
	t.Parallel()
	for warning, env := range map[string][]string{
		"":                 withBaseProfiler(t, 5, collEvent, "FAKE_PROFILER_FAILS=1"),
		"speaks version 3": withBaseProfiler(t, 3, collEvent),
		"no-such-profiler": {"NCCL_GOTUNER_BASE_PROFILER=no-such-profiler"},
	} {
		h := withDriver(t, tracingHost(t, env...))
		startRank(t, h, 0, 0)
		doAll(h, oneAllreduce)
		assert.Len(t, onlyTrace(t, h).Ops, 1)
		assert.Contains(t, strings.Join(h.Warnings, "\n"), warning)
		assert.NoFileExists(t, filepath.Join(h.Dir, "profiler.log"))
	}
}

func TestTheProfilerThatNCCLWouldFindByItselfIsKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.Symlink(harness.Fake(t, "libnccl-profiler-v5.so"), filepath.Join(dir, "libnccl-profiler.so")))
	// This process records nothing of its own.
	h := hostWith(t, treeRule, "LD_LIBRARY_PATH="+dir, fmt.Sprint("FAKE_PROFILER_MASK=", collEvent))
	startRank(t, h, 0, 0)
	doAll(h, oneAllreduce)
	assert.Contains(t, seenByBase(t, h), "start 4: type 2, context 1, parent 2")
}
