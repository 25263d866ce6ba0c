package library_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

func nativeHost(t *testing.T, rules string, env ...string) *harness.Host {
	t.Helper()
	harness.SkipUnlessNative(t)
	return unopenedHostWith(t, harness.Library(t), rules, env...)
}

func statusField(t *testing.T, path, name string, base int) uint64 {
	t.Helper()
	status, err := os.ReadFile(path)
	require.NoError(t, err)
	digits := regexp.MustCompile(name + `:\s+(\w+)`).FindSubmatch(status)[1]
	value, err := strconv.ParseUint(string(digits), base, 64)
	require.NoError(t, err)
	return value
}

func hostStatus(t *testing.T, h *harness.Host, name string) uint64 {
	t.Helper()
	return statusField(t, fmt.Sprintf("/proc/%d/status", h.PID()), name, 10)
}

func TestHostCanWaitForSIGTERM(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule).Open(0)
	mustInit(t, h, 0)
	assert.EqualValues(t, syscall.SIGTERM, h.Number("sigwait %d", syscall.SIGTERM))
}

func TestHostHandlersAreLeftAlone(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule)
	signals := []syscall.Signal{
		syscall.SIGPIPE, syscall.SIGURG, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGABRT,
	}
	handlers := func() (all []string) {
		for _, signal := range append(signals, syscall.SIGHUP, syscall.SIGQUIT) {
			all = append(all, h.Line("handler %d", signal))
		}
		return all
	}
	for _, signal := range signals {
		h.Do("handle %d", signal)
	}
	before := handlers()
	mustInit(t, h.Open(0), 0)
	assert.Equal(t, before, handlers())
}

func TestRuntimeNeitherSendsNorTakesSIGURG(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, manyRules(50_000, "tree,ll"))
	h.Do("handle %d", syscall.SIGURG)
	mustInit(t, h.Open(0), 0)
	assert.Zero(t, h.Number("caught %d", syscall.SIGURG))
	assert.EqualValues(t, syscall.SIGURG, h.Number("sigwait %d", syscall.SIGURG))
}

func TestCallingThreadKeepsItsMaskAndGetsNoSignalStack(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule)
	h.Do("block %d", syscall.SIGCHLD)
	h.Do("block %d", syscall.SIGPROF)
	before := h.Line("thread-signals")
	assert.Equal(t, before, h.Open(0).Line("thread-signals"))
	mustInit(t, h, 0)
	h.Do("get-parameter NCCL_GOTUNER_STRICT")
	assert.Equal(t, before, h.Line("thread-signals"))
}

func TestSignalStormDuringInit(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGCHLD, syscall.SIGPROF, syscall.SIGUSR1} {
		t.Run(signal.String(), func(t *testing.T) {
			h := nativeHost(t, manyRules(30_000, "tree,ll")).Open(0)
			h.Do("handle %d", signal)
			h.Do("version") // an entry into Go, which is when handlers are looked at
			h.Do("storm %d", signal)
			mustInit(t, h, 0)
			h.Do("end-storm")
			assert.Positive(t, h.Number("caught %d", signal))
			assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
		})
	}
}

func TestHostFaultsStillReachTheHost(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS} {
		for handled, want := range map[bool]string{
			true:  fmt.Sprint("exit status ", 100+int(signal)),
			false: "signal: " + signal.String(),
		} {
			h := nativeHost(t, treeRule, "NCCL_GOTUNER_STATS_DIR=stats")
			h.Do("limit %d 0", syscall.RLIMIT_CORE)
			if handled {
				h.Do("exit-on %d", signal)
			}
			mustInit(t, h.Open(0), 0)
			h.Send("fault %d", signal)
			stderr, err := h.Wait()
			assert.ErrorContains(t, err, want, stderr)
		}
	}
}

func TestFileLimitIsRestored(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule)
	h.Do("limit %d 200", syscall.RLIMIT_NOFILE)
	mustInit(t, h.Open(0), 0)
	assert.Equal(t, 200, h.Number("limit %d", syscall.RLIMIT_NOFILE))
}

func TestNoCgroupFileStaysOpen(t *testing.T) {
	t.Parallel()
	h := nativeHost(t, treeRule).Open(0)
	mustInit(t, h, 0)
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", h.PID()))
	require.NoError(t, err)
	require.NotEmpty(t, descriptors)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		assert.NotContains(t, target, "cgroup")
	}
}

// It runs alone, because Go starts more threads on a busy machine.
func TestAtMostEightThreadsOnManyCores(t *testing.T) {
	h := nativeHost(t, manyRules(50_000, "tree,ll"), "GOMAXPROCS=128").Open(0)
	h.Do("threads 8")
	assert.LessOrEqual(t, hostStatus(t, h, "Threads")-1, uint64(8))
}

// It runs alone, because the collector falls behind on a busy machine.
func TestResidentMemory(t *testing.T) {
	for rules, limitKiB := range map[int]uint64{1000: 10_000, 100_000: 40_000} {
		h := nativeHost(t, manyRules(rules, "tree,ll"))
		before := hostStatus(t, h, "VmRSS")
		mustInit(t, h.Open(0), 0)
		assert.Less(t, hostStatus(t, h, "VmRSS")-before, limitKiB, "%d rules", rules)
	}
}

// It runs alone, because the collector falls behind on a busy machine.
func TestManyCommunicatorsDoNotGrowMemory(t *testing.T) {
	h := nativeHost(t, manyRules(1000, "tree,ll"))
	before := hostStatus(t, h, "VmRSS")
	h.Open(0).Do("drop-logger")
	for range 1000 {
		h.Do("threads 8")
	}
	assert.Less(t, hostStatus(t, h, "VmRSS")-before, uint64(15_000))
}

func TestIdleRuntimeHasOneProcessorAndNoCollector(t *testing.T) {
	t.Parallel()
	h := unopenedHostWith(t, harness.TestBuild(t), treeRule, "GOMAXPROCS=16", "GOGC=50").Open(0)
	mustInit(t, h, 0)
	assert.Equal(t, "-1 1", h.Line("runtime"))
}

func TestVariablesFromSetenvAreSeen(t *testing.T) {
	t.Parallel()
	h := harness.StartHost(t, harness.Library(t))
	harness.WriteFile(t, h.Dir, ruleFile, treeRule)
	h.Do("setenv NCCL_TUNER_CONFIG_FILE %s", ruleFile)
	h.Open(0).Do("setenv NCCL_GOTUNER_FALLBACK nccl")
	mustInit(t, h, 0)
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Contains(t, h.Infos[0], "fallback nccl")
}

func TestOnlyOurSymbolsAreExported(t *testing.T) {
	t.Parallel()
	exported := harness.ExportedSymbols(t, harness.Library(t))
	for _, name := range exported {
		assert.Regexp(t, `^(ncclTunerPlugin_v[3-7]|ncclProfiler_v5|gotuner\w+)$`, name)
	}
	assert.Contains(t, exported, "ncclTunerPlugin_v7")
	assert.Contains(t, exported, "ncclProfiler_v5")
}

func TestPanicFailsInitAndSparesTheHost(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	for _, fault := range []string{"panic", "nil"} {
		h := unopenedHostWith(t, harness.TestBuild(t), treeRule, "PLANTED_FAULT="+fault).Open(0)
		assert.Equal(t, harness.InternalError, h.Init(0, 1, 8))
		assert.Contains(t, h.Warnings[0], "internal error")
		h.Do("setenv PLANTED_FAULT none")
		mustInit(t, h, 0)
	}
}
