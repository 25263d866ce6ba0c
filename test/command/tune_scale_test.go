package command_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/test/harness"
)

const ranksPerNode = 8

// A largeJob has a process for each rank, and each of those has 8 communicators. The processes run one after another.
type largeJob struct {
	ranks                int
	steps, callsPerStep  int // on the first node's own communicator
	dir, variables, host string
}

// script returns the test host's commands for a rank. Every communicator launches more groups than a rank keeps
// hashes of, and is destroyed, which makes its record as large as it gets.
func (j largeJob) script(rank int) string {
	var script strings.Builder
	script.WriteString("open 0\n")
	node, nodes := rank/ranksPerNode, j.ranks/ranksPerNode
	type comm struct{ which, nodes, ranks, rank int }
	world := comm{0, nodes, j.ranks, rank}
	inNode := comm{node, 1, ranksPerNode, rank % ranksPerNode}
	acrossNodes := comm{rank % ranksPerNode, nodes, nodes, node}
	pair := comm{rank / 2, 1, 2, rank % 2}
	comms := []comm{world, inNode, acrossNodes, pair, world, inNode, acrossNodes, pair}
	for slot, c := range comms {
		fmt.Fprintf(&script, "comm-id %d\nprofiler-init %d %d %d %d\ninit %[2]d %[3]d %[4]d\nplay %[2]d 1 1100\n",
			slot*j.ranks+c.which, slot, c.nodes, c.ranks, c.rank)
	}
	for step := 0; step < j.steps && node == 0; step++ {
		fmt.Fprintf(&script, "play-steps 1 %d 1 %d\n", 1+step, j.callsPerStep)
		if rank == 0 {
			script.WriteString("sleep 20\n") // a GPU's pace would let the recorder keep up
		}
	}
	for slot := range comms {
		fmt.Fprintf(&script, "finalize %d\nprofiler-finalize %[1]d\n", slot)
	}
	return script.String()
}

func (j largeJob) launch(t testing.TB) {
	for rank := range j.ranks {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", j.variables+`exec "$0" "$1"`, j.host, harness.Library(t))
		cmd.Dir, cmd.Env, cmd.Stdin = j.dir, harness.Env(), strings.NewReader(j.script(rank))
		require.NoError(t, cmd.Run())
	}
}

// tune runs the command without a job, and returns what it said and the most bytes that it held in memory.
// Its controller gives up at once, since the ranks never run together.
func (j *largeJob) tune(t testing.TB) (said string, memory int64) {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), harness.Built(t, "gotuner"), "tune", "--out", "tuned", "--timeout", "1ms")
	cmd.Dir, cmd.Env, cmd.Stderr = j.dir, harness.Env(), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s%s", out, &stderr)
	j.variables = string(out)
	return stderr.String(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
}

// A launchCost is what one launch of a large job costs.
type launchCost struct {
	files, diskBytes, memoryBytes int64
	logBytes                      int64 // of the one process that logs its calls, however many there are
	polledFiles                   int   // of ranks
	poll, reading, status         time.Duration
}

func (j *largeJob) measureLaunch(t testing.TB) (cost launchCost, said string) {
	j.launch(t)
	records := filepath.Join(j.dir, "tuned/live/records")
	require.NoError(t, filepath.WalkDir(records, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Stat(path, &stat)
		}
		cost.files++
		cost.diskBytes += stat.Blocks * 512
		if strings.HasSuffix(path, ".calls0") {
			cost.logBytes += stat.Blocks * 512
		}
		return err
	}))
	start := time.Now()
	said, cost.memoryBytes = j.tune(t)
	cost.reading = time.Since(start)

	start = time.Now()
	status := exec.CommandContext(t.Context(), harness.Built(t, "gotuner"), "status", filepath.Join(j.dir, "tuned"))
	require.NoError(t, status.Run())
	cost.status = time.Since(start)

	logs, err := filepath.Glob(filepath.Join(records, "calls", "*"))
	require.NoError(t, err)
	require.Len(t, logs, 1)
	follower := trace.Follow(filepath.Join(records, strings.TrimSuffix(filepath.Base(logs[0]), ".calls0")))
	for hasMore := true; hasMore; {
		var files []*trace.File
		start = time.Now()
		files, hasMore = follower.Next()
		cost.poll, cost.polledFiles = time.Since(start), len(files)
		for _, file := range files {
			file.Forget(1 << 62)
		}
	}
	return cost, said
}

func newLargeJob(t testing.TB, ranks, callsPerStep int) *largeJob {
	j := &largeJob{ranks: ranks, steps: 20, callsPerStep: callsPerStep, dir: harness.WorkDir(t)}
	j.host = harness.Built(t, "gotuner-testhost")
	j.tune(t)
	require.Eventually(t, func() bool {
		log, _ := os.ReadFile(filepath.Join(j.dir, "tuned/controller.log")) // the wait then fails
		return bytes.Contains(log, []byte("gave up"))
	}, patience, pollEvery)
	return j
}

// It runs alone, because the recorder must keep up.
func TestRecordsOfALargeJobTakeLittleRoomAndOneProcessIsPolled(t *testing.T) {
	const ranks, bytesPerRank = 32, 200e6 / 4096
	cost, said := newLargeJob(t, ranks, 101).measureLaunch(t)
	assert.Contains(t, said, "All ranks agree")
	assert.LessOrEqual(t, cost.files, int64(3*ranks+3))
	assert.Less(t, float64(cost.diskBytes-cost.logBytes), ranks*bytesPerRank)
	assert.Equal(t, 8, cost.polledFiles)
}

// BenchmarkTuneOf4096Ranks takes some minutes to launch the ranks.
func BenchmarkTuneOf4096Ranks(b *testing.B) {
	for b.Loop() {
		j := newLargeJob(b, 4096, 3001)
		cost, _ := j.measureLaunch(b)
		b.ReportMetric(float64(cost.files)/float64(j.ranks), "files/process")
		b.ReportMetric(float64(cost.diskBytes)/1e6, "disk-MB")
		b.ReportMetric(float64(cost.memoryBytes)/1e6, "memory-MB")
		b.ReportMetric(cost.reading.Seconds(), "reading-s")
		b.ReportMetric(cost.status.Seconds()*1000, "status-ms")
		b.ReportMetric(cost.poll.Seconds()*1000, "poll-ms")
	}
}
