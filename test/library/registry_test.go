package library_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func registryHost(t *testing.T, abi int, commID uint64) *harness.Host {
	t.Helper()
	h := unopenedHostWith(t, harness.TestBuild(t), treeRule).Open(abi)
	h.Do("comm-id %d", commID)
	return h
}

func TestRegistryFindsEveryRankOfACommunicator(t *testing.T) {
	t.Parallel()
	const id uint64 = math.MaxUint64
	const otherID uint64 = math.MaxUint32 // the same in its lower half
	h := registryHost(t, 0, id)
	assert.Equal(t, []string{"0"}, h.Do("find %d", id))
	for slot := range 3 {
		mustInit(t, h, slot)
	}
	h.Do("comm-id %d", otherID)
	require.Equal(t, harness.Success, h.Init(3, 1, 8))
	assert.Equal(t, []string{"slot 0: 2 16", "slot 1: 2 16", "slot 2: 2 16", "3"}, h.Do("find %d", id))

	h.Do("finalize 1")
	assert.Equal(t, []string{"slot 0: 2 16", "slot 2: 2 16", "2"}, h.Do("find %d", id))
	h.Do("finalize 0")
	h.Do("finalize 2")
	assert.Equal(t, []string{"0"}, h.Do("find %d", id))
	assert.Equal(t, []string{"slot 3: 1 8", "1"}, h.Do("find %d", otherID))
}

func TestRegistryTellsNoIDFromAnIDOfZero(t *testing.T) {
	t.Parallel()
	for abi, want := range map[int]string{3: "0", 4: "0", 5: "slot 0: 2 16\n1", 6: "slot 0: 2 16\n1"} {
		h := registryHost(t, abi, 0)
		mustInit(t, h, 0)
		assert.Equal(t, want, h.Line("find 0"), "v%d", abi)
		assert.Equal(t, harness.Success, h.Number("finalize 0"))
	}
}

func TestRegistryOmitsAFailedInit(t *testing.T) {
	t.Parallel()
	h := registryHost(t, 0, 7)
	h.Do("setenv NCCL_TUNER_CONFIG_FILE missing")
	require.Equal(t, harness.InvalidUsage, h.Init(0, 2, 16))
	assert.Equal(t, []string{"0"}, h.Do("find 7"))
}

func TestRegistryUnderConcurrentInitAndFinalize(t *testing.T) {
	t.Parallel()
	h := registryHost(t, 0, 7)
	mustInit(t, h, 0)
	assert.Zero(t, h.Number("churn 8 25"))
	assert.Equal(t, []string{"slot 0: 2 16", "1"}, h.Do("find 7"))
}

func TestRegistryMakesFinalizeWaitForAVisit(t *testing.T) {
	t.Parallel()
	h := registryHost(t, 0, 7)
	mustInit(t, h, 0)
	h.Do("hold-registry")
	h.Do("finalize 0")
	assert.Equal(t, 1, h.Number("lingered"))
}

func TestForkWhileTheRegistryIsInUse(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := registryHost(t, 0, 7)
	mustInit(t, h, 0)
	h.Do("hold-registry")
	h.Do("fork")
	require.Equal(t, []string{"slot 0: 2 16", "1"}, h.Do("find 7"))
	h.Do("finalize 0")
	assert.Equal(t, []string{"0"}, h.Do("find 7"))
	assert.Zero(t, h.Number("exit-child"))

	assert.Equal(t, []string{"slot 0: 2 16", "1"}, h.Do("find 7"), "the parent keeps its own")
}
