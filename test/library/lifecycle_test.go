package library_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

func TestInitAndFinalize(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, treeRule)
	mustInit(t, h, 1)
	assert.Equal(t, harness.Success, h.Number("finalize 0"))
	assert.Equal(t, "tree/ll", allreduce(h, 1, 1), "a sibling outlives it")
	assert.Equal(t, harness.Success, h.Number("finalize 1"))
	assert.Equal(t, harness.Success, h.Number("finalize 2"), "NULL context")
	assert.Empty(t, h.Line("edited-constants"))
	assert.Equal(t, "none", h.Line("chunk 0 4 1024 1 2 1 512"), "chunk sizes stay NCCL's")

	require.Len(t, h.Infos, 2, "one summary per communicator, and nothing per call")
	assert.Contains(t, h.Infos[0], "2 nodes, 16 ranks, 0 bad lines skipped, 1 rule from rules.conf")
	stderr, err := h.Wait()
	require.NoError(t, err, stderr)
	assert.NotContains(t, stderr, "TUNER/")
}

func TestEveryABI(t *testing.T) {
	t.Parallel()
	for abi, registered := range map[int]string{3: "ring/ll", 4: "tree/ll", 5: "tree/ll", 6: "tree/ll", 7: "tree/ll"} {
		t.Run(fmt.Sprint("v", abi), func(t *testing.T) {
			h := unopenedHostWith(t, harness.Library(t), "allreduce,9,9,pat,simple,5,2,16\n"+regBuffRules).Open(abi)
			mustInit(t, h, 0)
			assert.Equal(t, "pat/simple (5 ch)", allreduce(h, 0, 9))
			choice := h.Ask(0, match.Call{Collective: config.AllReduce, PipeOps: 1, RegBuff: true})
			assert.Equal(t, registered, choice.String())
			assert.Equal(t, harness.Success, h.Number("finalize 0"))
		})
	}
}

// An abort after a refused init finalizes whatever context that init left.
func TestEveryABIFinalizesAfterARefusedInit(t *testing.T) {
	t.Parallel()
	for abi := 3; abi <= 7; abi++ {
		h := unopenedHostWith(t, harness.Library(t), treeRule, "NCCL_GOTUNER_FINGERPRINT=0000000000000000").Open(abi)
		assert.Equal(t, harness.InvalidUsage, h.Init(0, 2, 16), abi)
		assert.Equal(t, harness.Success, h.Number("finalize 0"), abi)
	}
}

func TestNullLogger(t *testing.T) {
	t.Parallel()
	h := hostWith(t, "nonsense\n"+treeRule)
	h.Do("drop-logger")
	mustInit(t, h, 0)
	h.Offer(offerAllBut(treeLL))
	assert.Equal(t, ringSimple, allreduce(h, 0, 1))
}

func TestEightThreadsInitAtOnce(t *testing.T) {
	t.Parallel()
	var rules string
	var want, got []string
	for ranks := 2; ranks < 10; ranks++ {
		rules += fmt.Sprintf("allreduce,0,max,tree,ll,%d,-1,%[1]d\n", ranks)
		want = append(want, fmt.Sprintf("tree/ll (%d ch)", ranks))
	}
	h := hostWith(t, rules+"bad line")
	for _, line := range h.Do("threads 8") {
		got = append(got, h.ParseAnswer(line).String())
	}
	assert.ElementsMatch(t, want, got)
	assert.Len(t, h.Warnings, 1)
}

func TestCloseAndReopen(t *testing.T) {
	t.Parallel()
	h := hostWith(t, treeRule)
	for range 3 {
		mustInit(t, h, 0)
		assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
		h.Do("finalize 0")
		assert.Zero(t, h.Number("close"))
		h.Open(0)
	}
}

func TestForkedChildKeepsItsTunersButCannotInit(t *testing.T) {
	t.Parallel()
	harness.SkipUnlessNative(t)
	h := tunerWith(t, treeRule)
	h.Do("fork")
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	assert.Equal(t, harness.InvalidUsage, h.Init(1, 2, 16))
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "forked")
	assert.Equal(t, "5 0", h.Line("bind NCCL_GOTUNER_STRICT"))
	assert.Equal(t, harness.Success, h.Number("finalize 0"))
	assert.Zero(t, h.Number("exit-child"))

	mustInit(t, h, 1)
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
}

func TestInvalidConfigLinesAreSkipped(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, "# comment\n\nallreduce,0,max,%s%n,ll,-1,-1,-1\n"+treeRule)
	assert.Equal(t, "tree/ll", allreduce(h, 0, 1))
	mustInit(t, h, 1)
	require.Len(t, h.Warnings, 1, "once per process")
	assert.Contains(t, h.Warnings[0], `rules.conf:3: column 4: algorithm: unknown algorithm "%s%n"`)
}

func TestStrictFailsInitOnABadLine(t *testing.T) {
	t.Parallel()
	h := hostWith(t, treeRule+"allreduce,0\n", "NCCL_GOTUNER_STRICT=1")
	for range 2 {
		assert.Equal(t, harness.InvalidUsage, h.Init(0, 1, 8))
		assert.Contains(t, h.Warnings[len(h.Warnings)-1], "rules.conf:2: ")
		assert.Equal(t, harness.Success, h.Number("finalize 0"))
	}
	tunerWith(t, treeRule, "NCCL_GOTUNER_STRICT=1")
}

func TestUnreadableFileFailsInit(t *testing.T) {
	t.Parallel()
	write := func(contents []byte) func(string) error {
		return func(path string) error { return os.WriteFile(path, contents, 0o644) }
	}
	for cause, create := range map[string]func(path string) error{
		"no such file": func(string) error { return nil },
		"directory":    func(path string) error { return os.Mkdir(path, 0o755) },
		"FIFO":         func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"device":       func(path string) error { return os.Symlink("/dev/zero", path) },
		"binary":       write([]byte("PK\x03\x04\x00\x00")),
		"16 MiB":       write(make([]byte, config.MaxFileBytes+1)),
	} {
		t.Run(cause, func(t *testing.T) {
			h := harness.StartHost(t, harness.Library(t), "NCCL_TUNER_CONFIG_FILE=named%s").Open(0)
			require.NoError(t, create(filepath.Join(h.Dir, "named%s")))
			assert.Equal(t, harness.InvalidUsage, h.Init(0, 1, 8))
			require.Len(t, h.Warnings, 1)
			assert.Contains(t, h.Warnings[0], "named%s: ")
			assert.Contains(t, h.Warnings[0], cause)
			stderr, err := h.Wait()
			require.NoError(t, err, stderr)
			assert.Contains(t, stderr, cause)
		})
	}
}

func TestDefaultFileIsFoundInTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	h := harness.StartHost(t, harness.Library(t)).Open(0)
	harness.WriteFile(t, h.Dir, "nccl_tuner.conf", treeRule)
	mustInit(t, h, 0)
	h.Do("chdir /")
	mustInit(t, h, 1)
	assert.Equal(t, "tree/ll", allreduce(h, 1, 1))
	assert.Empty(t, h.Warnings)
}

func TestNoFileWarnsOnceAndFallsBack(t *testing.T) {
	t.Parallel()
	h := harness.StartHost(t, harness.Library(t)).Open(0)
	mustInit(t, h, 0)
	harness.WriteFile(t, h.Dir, "nccl_tuner.conf", treeRule)
	mustInit(t, h, 1)
	assert.Equal(t, ringSimple, allreduce(h, 1, 1))
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "every collective gets the fallback")

	h.Do("setenv NCCL_TUNER_CONFIG_FILE nccl_tuner.conf")
	mustInit(t, h, 2)
	assert.Equal(t, "tree/ll", allreduce(h, 2, 1))
}

func TestEditDuringTheJobDoesNotReachLaterCommunicators(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, treeRule)
	path := harness.WriteFile(t, h.Dir, ruleFile, "allreduce,0,max,ring,ll,-1,-1,-1")
	require.Equal(t, harness.Success, h.Init(1, 4, 32))
	assert.Equal(t, "tree/ll", allreduce(h, 1, 1))
	require.NoError(t, os.Remove(path))
	mustInit(t, h, 2)
	assert.Equal(t, "tree/ll", allreduce(h, 2, 1))
}

func TestWarningsAreCapped(t *testing.T) {
	t.Parallel()
	h := tunerWith(t, strings.Repeat("bad\n", 500)+manyRules(100, "nvls,simple"))
	require.Len(t, h.Warnings, 21)
	assert.Contains(t, h.Warnings[20], "further warnings")
	assert.Contains(t, h.Infos[0], "500 bad lines")
	h.Offer(offerAllBut(nvlsSimple))
	for i := range uint64(100) {
		allreduce(h, 0, i<<10)
	}
	assert.Len(t, h.Warnings, 42)
}

func TestNotOfferedWarningHoldsEveryCellNameAndALongPath(t *testing.T) {
	t.Parallel()
	path := strings.Repeat(strings.Repeat("d", 200)+"/", 10) + ruleFile
	h := hostWith(t, "", "NCCL_TUNER_CONFIG_FILE="+path, "NCCL_GOTUNER_MAX_WARNINGS=100")
	var rules string
	for index := range config.NumCells {
		cell := config.CellAt(index)
		rules += fmt.Sprintf("allreduce,%d,%[1]d,%s,%s,*,*,*\n", index, cell.Algorithm, cell.Protocol)
	}
	harness.WriteFile(t, h.Dir, path, rules)
	mustInit(t, h, 0)

	var want []string
	for index := range config.NumCells {
		h.Offer(offerAllBut(config.CellAt(index)))
		allreduce(h, 0, uint64(index))
		want = append(want, fmt.Sprintf("%s:%d: NCCL does not offer %s for a call of %d bytes, "+
			"so the next matching rule or the fallback applies", path, index+1, config.CellAt(index), index))
	}
	assert.Equal(t, want, h.Warnings)
}
