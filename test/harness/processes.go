package harness

import (
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// WorkDir returns a temporary folder to run programs in. Those that still run there are ended before it is removed, as
// a job or its controller may be writing to it.
func WorkDir(t testing.TB) string {
	dir := t.TempDir()
	t.Cleanup(func() {
		require.Eventually(t, func() bool {
			pids := ProcessesIn(t, dir)
			for _, pid := range pids {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
			}
			return pids == nil
		}, time.Minute, 20*time.Millisecond)
	})
	return dir
}

// ProcessesIn returns the IDs of those that run in a WorkDir, all of which its test has started.
func ProcessesIn(t testing.TB, dir string) (pids []int) {
	all, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, process := range all {
		if own, _ := process.Cwd(); own == dir { // a process that has ended has none
			pids = append(pids, process.PID)
		}
	}
	return pids
}
