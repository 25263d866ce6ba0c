package command_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/test/harness"
)

type optimized struct {
	Rules []struct{ Rule string }
	Input benchlog.Inventory
}

type judged struct {
	Verdict, Reason string
	NextStep        string `json:"next_step"`
	Comparisons     []judged
}

func TestOptimizeTheH200Sweep(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	got := decode[optimized](t, s.gotuner(0, "optimize", harness.Shared(t, "h200-sweep"), "-o", "a.conf", "--json"))
	assert.LessOrEqual(t, len(got.Rules), 12)
	assert.Empty(t, got.Input.LeftOut)
	for _, size := range []string{"8M", "16M"} {
		r := s.gotuner(0, "explain", "a.conf", "--nodes=1", "--ranks=4", "--collective=allreduce", "--size", size)
		assert.Regexp(t, `line \d+ wins: ring/simple`, r.out)
	}
	s.gotuner(0, "check", "--strict", "a.conf")
	s.gotuner(0, "optimize", harness.Shared(t, "h200-sweep"), "-o", "b.conf")
	assert.Equal(t, s.read("a.conf"), s.read("b.conf"))
	assert.Contains(t, s.read("a.conf"), "4 ranks, NVIDIA H200, NCCL 2.32.3")
}

func TestNoSlowLaunchOfALoserErasesTheH200Rule(t *testing.T) {
	t.Parallel()
	var launches []*sample.Launch
	reader := benchlog.Reader{Visit: func(launch *sample.Launch) { launches = append(launches, launch) }}
	require.NoError(t, reader.Read(benchlog.Source{Path: harness.Shared(t, "h200-sweep")}))
	for i, launch := range launches {
		candidate := launch.Samples[0].Candidate
		if candidate == sample.Baseline || candidate.String() == "ring/simple" {
			continue
		}
		slow := *launch
		slow.Samples = slices.Clone(launch.Samples)
		for j := range slow.Samples {
			slow.Samples[j].Micros *= 1.3
		}
		set := sample.NewSet(slices.Concat(launches[:i], []*sample.Launch{&slow}, launches[i+1:])...)
		findings, err := optimize.Search(set, optimize.Options{MinGain: 0.05})
		require.NoError(t, err)
		var rules []string
		for _, rule := range findings.Rules() {
			rules = append(rules, rule.Text)
		}
		assert.Equal(t, []string{"allreduce,5888K,23M,ring,simple,*,1,4"}, rules, launch.Path)
	}
}

func TestOptimizeTheH100Sweep(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	r := s.gotuner(0, "optimize", harness.Shared(t, "public/h100-sweep"), "-o", "out.conf")
	assert.Contains(t, r.out, "Read 54 rows in 9 runs from 9 files.")
	assert.NotContains(t, r.out, "Left out")
	assert.Contains(t, r.out, "Inconclusive")
	assert.Contains(t, r.errOut, "noise is unknown")
	assert.NotContains(t, s.read("out.conf"), ",ring,")
}

func TestEveryRealLogIsReadOrRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	check := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			rows := 0
			reader := benchlog.Reader{Visit: func(run *sample.Launch) { rows += len(run.Samples) }}
			require.NoError(t, reader.Read(benchlog.Source{Path: path, Label: &sample.Baseline}))
			refused := strings.Contains(path, "alltoall") || strings.HasSuffix(path, ".conf")
			assert.Equal(t, refused, rows == 0, path)
			assert.True(t, rows > 0 || reader.LeftOut != nil, path)
			assert.NotContains(t, fmt.Sprint(reader.LeftOut.Lines(1)), "garbled", path)
		}
		return err
	}
	for _, folder := range []string{"h200-sweep", "h200-other", "public"} {
		require.NoError(t, filepath.WalkDir(harness.Shared(t, folder), check))
	}
}

func benchmarkLog(gpu string, micros float64) string {
	log := "# Collective test starting: all_reduce_perf\n# nThread 1\n"
	for rank := range 2 {
		log += fmt.Sprintf("# Rank %d Pid 1 on node device %[1]d [0x0%[1]d] %s\n", rank, gpu)
	}
	log += "# size count type redop root time algbw busbw #wrong\n"
	for shift := range 20 {
		log += fmt.Sprintf("%d 1 float sum -1 %.2f 1 1 0\n", 1024<<shift, micros)
	}
	return log + "# Out of bounds values : 0 OK\n"
}

func TestOptimizeAsksForWhatIsMissing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("a.log", benchmarkLog("GPU", 100))
	s.write("b.log", benchmarkLog("GPU", 50))
	assert.Contains(t, s.gotuner(1, "optimize", ".", "-o", "out").errOut, "LABEL=PATH")
	assert.Contains(t, s.gotuner(1, "optimize", "tree=b.log", "-o", "out").errOut, "baseline")
	assert.NoFileExists(t, filepath.Join(s.dir, "out"))
	s.gotuner(0, "optimize", "default=a.log", "tree=b.log", "-o", "out")
	assert.Contains(t, s.read("out"), "\nallreduce,736,736M,tree,*,*,1,2\n")
	s.gotuner(2, "optimize", "default=a.log", "-o", "a.log")
}

func TestOptimizeWritesOnlyChannelCountsThatTheCommunicatorHas(t *testing.T) {
	t.Parallel()
	withChannels := func(log, counts string) string {
		return strings.Replace(log, "# size", "node:1:1 [0] NCCL INFO "+counts+" nvls channels\n# size", 1)
	}
	baseline := benchmarkLog("GPU", 100)
	for _, c := range []struct {
		baseline, label, flag string
		written               bool
	}{
		{baseline, "ring-ll-ch16", "", false},
		{baseline, "ring-ll-ch16", "--comm-channels=16", true},
		{withChannels(baseline, "2 coll channels, 0"), "ring-ll-ch16", "", false},
		{withChannels(baseline, "2 coll channels, 0"), "ring-ll-ch16", "--comm-channels=16", false},
		{withChannels(baseline, "24 coll channels, 8"), "ring-ll-ch16", "", true},
		{withChannels(baseline, "24 coll channels, 8"), "nvls-ch16", "", false},
	} {
		s := newShell(t)
		s.write("a.log", c.baseline)
		// Forcing a count through NCCL's variables changes the communicator, so this log's count proves nothing.
		s.write("b.log", withChannels(benchmarkLog("GPU", 50), "16 coll channels, 16"))
		r := s.gotuner(0, strings.Fields("optimize -o out default=a.log "+c.label+"=b.log "+c.flag)...)
		assert.Equal(t, c.written, strings.Contains(s.read("out"), ",16,1,2"), c.label)
		assert.Equal(t, c.written, !strings.Contains(r.errOut, "channel"), r.errOut)
	}
}

// Memory that does not grow from 10 MB of logs to 100 MB will not grow on the way to 1 GB.
// It runs alone, because a child's peak includes the memory of this process.
func TestOptimizeStreamsItsInput(t *testing.T) {
	harness.SkipIfShort(t, "reads 110 MB of logs")
	s := newShell(t)
	s.write("tree.log", benchmarkLog("GPU", 50))
	peakKiB := func(runs int) int64 {
		log, err := os.Create(filepath.Join(s.dir, "default.log"))
		require.NoError(t, err)
		for run := range runs {
			fmt.Fprint(log, benchmarkLog("GPU", 100+float64(run)/100))
		}
		require.NoError(t, log.Close())
		cmd := s.command(harness.Built(t, "gotuner"), "optimize", ".")
		require.NoError(t, cmd.Run())
		return cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	}
	assert.Less(t, peakKiB(100_000)-peakKiB(10_000), int64(15_000))
}
