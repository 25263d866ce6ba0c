package library_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/match"
	"gotuner/test/harness"
)

const (
	baseKey    = "NCCL_GOTUNER_BASE_TUNER="
	baseSpeaks = "FAKE_TUNER_SPEAKS=1"
	// basesChoice is what test/host/fakes/tuner.c makes of an allreduce.
	basesChoice = "tree/simple (3 ch)"

	rulesOverBase = "allreduce,0,1K,ring,ll,*,*,*\nallreduce,1M,1M,*,*,5,*,*\n*,0,max,*,*,*,*,*\n"
)

func TestBaseTunerOfEveryABIUnderEveryABI(t *testing.T) {
	t.Parallel()
	for nccl := 3; nccl <= 7; nccl++ {
		for base := 3; base <= 7; base++ {
			t.Run(fmt.Sprintf("v%d_over_v%d", nccl, base), func(t *testing.T) {
				t.Parallel()
				env := []string{baseKey + harness.FakeTuner(t, base), baseSpeaks}
				h := unopenedHostWith(t, harness.Library(t), rulesOverBase, env...).Open(nccl)
				checkInitOfBase(t, h, nccl, base)
				checkCallsToBase(t, h, nccl, base)
				assert.Equal(t, []string{"finalize on 17 ranks", "0"}, h.Do("finalize 0"))
				assert.Empty(t, h.Warnings)
			})
		}
	}
}

// The test host numbers its constants from 1. The fake tuner reads and edits the last latency, and the last bandwidth
// of the fourth GPU generation, which v7 has at another place.
func checkInitOfBase(t *testing.T, h *harness.Host, nccl, base int) {
	want := []string{"init: 2 nodes, 17 ranks, logger 1", "0"}
	edited := ""
	switch lastBandwidth := map[int]int{5: 144, 6: 144, 7: 156}[nccl]; {
	case base >= 5 && nccl >= 5:
		want = append([]string{"id c0ffee, domains 2 1 8", fmt.Sprint("constants 84 ", lastBandwidth)}, want...)
		edited = fmt.Sprintf(" 84=-1 %d=-2", lastBandwidth)
	case base >= 5:
		want = append([]string{"id 0, domains 2 8 9", "constants 0 0"}, want...)
	}
	require.Equal(t, want, h.Do("init 0 2 17"))
	assert.Equal(t, edited, h.Line("edited-constants"))
}

func checkCallsToBase(t *testing.T, h *harness.Host, nccl, base int) {
	regBuff := map[bool]int{true: 1}[nccl > 3 && base > 3]
	heard := func(collective, bytes int) string {
		return fmt.Sprintf("call on 17 ranks: %d %d 2, 7 x 3, regBuff %d", collective, bytes, regBuff)
	}
	assert.Equal(t, []string{"0 -7 3=0"}, h.Do("ask 0 4 1024 2 1"), "a call whose cell we chose never reaches it")
	assert.Equal(t, []string{heard(4, 4096), "0 3 2=0"}, h.Do("ask 0 4 4096 2 1"))
	assert.Equal(t, []string{heard(4, 1<<20), "0 5 2=0"}, h.Do("ask 0 4 1048576 2 1"), "the rule's channels apply")
	assert.Equal(t, []string{heard(2, 13), "3 -7"}, h.Do("ask 0 2 13 2 1"), "its error is passed on")
	assert.Equal(t, []string{heard(9, 64), "0 -7"}, h.Do("ask 0 9 64 2 1"), "it may know a collective that we do not")

	chunk := []string{"none"}
	if nccl >= 6 && base >= 6 {
		chunk = []string{"chunk on 17 ranks: 4 4096 1 2 1", "0 65536"}
	}
	assert.Equal(t, chunk, h.Do("chunk 0 4 4096 1 2 1 131072"))
}

// AWS's tuner exports v3 and v6, and nothing between them.
func TestBaseTunerIsCalledInTheVersionThatNCCLWouldTake(t *testing.T) {
	t.Parallel()
	for nccl, linesOfInit := range map[int]int{3: 2, 5: 2, 6: 4, 7: 4} {
		h := unopenedHostWith(t, harness.Library(t), rulesOverBase, baseKey+harness.FakeTuner(t, 36), baseSpeaks)
		assert.Len(t, h.Open(nccl).Do("init 0 2 16"), linesOfInit, "under v%d", nccl)
		h.Do("finalize 0")
	}
}

func TestBaseTunerGetsWhatWouldBeLeftToNCCL(t *testing.T) {
	t.Parallel()
	base := baseKey + harness.FakeTuner(t, 6)
	h := tunerWith(t, "allreduce,0,1K,nvls,simple,*,*,*\n", base, "NCCL_GOTUNER_FALLBACK=nccl")
	assert.Equal(t, "nvls/simple", allreduce(h, 0, 1024))
	assert.Equal(t, basesChoice, allreduce(h, 0, 2048))
	h.Offer(offerAllBut(config.Cell{Algorithm: config.NVLS, Protocol: config.Simple}))
	assert.Equal(t, basesChoice, allreduce(h, 0, 1024))
	assert.Contains(t, h.Infos[0], "base tuner Vendor ("+harness.FakeTuner(t, 6)+")")

	h = tunerWith(t, "allreduce,0,1K,nvls,simple,*,*,*\n", base)
	assert.Equal(t, ringSimple, allreduce(h, 0, 2048))
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "takes every call that the base tuner could get")
}

func TestUnusableBaseTunerFailsInit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ value, env, want string }{
		"missing":    {"gone", "A=", "libnccl-tuner-gone.so: cannot open shared object file"},
		"no library": {"./" + ruleFile, "A=", ruleFile + ": "},
		"no tuner":   {harness.Fake(t, "libhip.so"), "A=", "libhip.so is no NCCL tuner"},
		"too old":    {harness.FakeTuner(t, 2), "A=", "speaks only tuner ABIs before v3"},
		"ours":       {harness.Library(t), "A=", "is gotuner itself"},
		"its init":   {harness.FakeTuner(t, 5), "FAKE_TUNER_INIT=2", ".so) failed with NCCL's result 2"},
	} {
		t.Run(name, func(t *testing.T) {
			h := hostWith(t, rulesOverBase, baseKey+c.value, c.env)
			requireRefusal(t, h, c.want)
			assert.Contains(t, h.Warnings[len(h.Warnings)-1], "cannot use the base tuner")
			assert.Empty(t, h.Infos)
		})
	}
}

func TestBaseTunersErrorInFinalizeIsPassedOn(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, rulesOverBase, baseKey+harness.FakeTuner(t, 4), "FAKE_TUNER_FINALIZE=3")
	assert.Equal(t, harness.InternalError, h.Number("finalize 0"))
}

// loaderPath returns a setting of the loader's path, on which each name is a link to a library.
func loaderPath(t *testing.T, links map[string]string) string {
	dir := t.TempDir()
	for name, target := range links {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return "LD_LIBRARY_PATH=" + dir
}

func TestBaseTunerIsFoundAsNCCLFindsATuner(t *testing.T) {
	t.Parallel()
	vendor, noTuner, ours := harness.FakeTuner(t, 6), harness.Fake(t, "libhip.so"), harness.Library(t)
	type links = map[string]string
	for name, c := range map[string]struct {
		value, netPlugin string
		links            links
		want             string
	}{
		"by its suffix":      {"ofi", "", links{"libnccl-tuner-ofi.so": vendor}, basesChoice},
		"by its name":        {"libofi.so", "", links{"libofi.so": vendor}, basesChoice},
		"none":               {"None", "", links{"libnccl-tuner.so": vendor}, untouched},
		"the default":        {"auto", "", links{"libnccl-tuner.so": vendor, "libnccl-net.so": noTuner}, basesChoice},
		"in the net plugin":  {"AUTO", "", links{"libnccl-net.so": vendor}, basesChoice},
		"in a named one":     {"auto", "gone,ofi", links{"libnccl-net-ofi.so": vendor}, basesChoice},
		"behind ours":        {"auto", "", links{"libnccl-tuner.so": ours, "libnccl-net.so": vendor}, basesChoice},
		"net plugin is off":  {"auto", "none", links{"libnccl-net.so": vendor}, untouched},
		"net plugin without": {"auto", "", links{"libnccl-net.so": noTuner}, untouched},
		"nowhere":            {"auto", "", nil, untouched},
	} {
		t.Run(name, func(t *testing.T) {
			h := tunerWith(t, rulesOverBase, baseKey+c.value, "NCCL_NET_PLUGIN="+c.netPlugin, loaderPath(t, c.links))
			assert.Equal(t, c.want, allreduce(h, 0, 4096))
			assert.Equal(t, "0 0", h.Line("loader-state"))
		})
	}
	t.Run("in the one that NCCL kept", func(t *testing.T) {
		path := loaderPath(t, links{"libnccl-net-a.so": noTuner, "libnccl-net-b.so": vendor})
		h := hostWith(t, rulesOverBase, baseKey+"auto", "NCCL_NET_PLUGIN=a,b", path)
		h.Do("load libnccl-net-b.so")
		mustInit(t, h, 0)
		assert.Equal(t, basesChoice, allreduce(h, 0, 4096))
	})
}

func TestPinnedRankStopsWithoutItsBaseTuner(t *testing.T) {
	t.Parallel()
	file, err := config.Parse("", []byte(rulesOverBase))
	require.NoError(t, err)
	plain := config.Fingerprint(file.Rules, config.FallbackRingSimple)
	pinPlain := "NCCL_GOTUNER_FINGERPRINT=" + plain
	pinWithBase := "NCCL_GOTUNER_FINGERPRINT=" + config.WithBaseTuner(plain)
	base := baseKey + harness.FakeTuner(t, 6)

	tunerWith(t, rulesOverBase, pinWithBase, base)
	requireRefusal(t, hostWith(t, rulesOverBase, pinWithBase),
		"with a base tuner, but NCCL_GOTUNER_BASE_TUNER names none")
	requireRefusal(t, hostWith(t, rulesOverBase, pinWithBase, baseKey+"auto"), "=auto found none here")
	requireRefusal(t, hostWith(t, rulesOverBase, pinPlain, base), "without a base tuner, but this rank has")
}

func TestASteeredRankKeepsAndNamesItsBaseTuner(t *testing.T) {
	t.Parallel()
	h := steeredHost(t, baseKey+harness.FakeTuner(t, 6), "NCCL_GOTUNER_RULES=*,0,max,*,*,*,*,*")
	h.Do("caller 23203 %s", harness.Fake(t, "libnccl.so"))
	h.Do("load %s", harness.Fake(t, "libcuda.so.1"))
	startRank(t, h, 0, 0)
	assert.Equal(t, basesChoice, allreduce(h, 0, 4096))
	described := onlyTrace(t, h).Description
	assert.Equal(t, []string{"Fake GPU 3", "NCCL 2.32.3", "Vendor"},
		[]string{described.GPU, described.Library, described.BaseTuner})
}

func TestStatsCountWhatWentToTheBaseTuner(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, rulesOverBase, baseKey+harness.FakeTuner(t, 6), "NCCL_GOTUNER_STATS_DIR=stats")
	for _, bytes := range []uint64{1024, 4096, 4096, 1 << 20} {
		h.Ask(0, match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1})
	}
	summary, err := stats.Merge(filepath.Join(h.Dir, "stats"))
	require.NoError(t, err)
	assert.EqualValues(t, 3, summary.ToBaseTuner)
	assert.Equal(t, "Vendor", summary.Policies[0].BaseTuner)
}
