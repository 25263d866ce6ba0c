package launch_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"gotuner/internal/launch"
)

func TestOnlyTimeOutsideTheQueueCounts(t *testing.T) {
	const (
		queued  = "echo 'srun: job 7 queued and waiting for resources' >&2; "
		busy    = "echo 'srun: Job 7 step creation temporarily disabled, retrying' >&2; "
		aside   = "echo 'srun: warning: something' >&2; "
		granted = "echo 'srun: job 7 has been allocated resources' >&2; "
		// The two streams are read in no fixed order, so a single row could be taken for one from before the wait.
		rows = "while echo '# row'; do sleep 1; done"
	)
	for script, want := range map[string]error{
		queued + aside + "sleep 3":           nil,
		busy + "sleep 3":                     nil,
		queued + granted + "sleep 600":       launch.ErrTimeout,
		queued + rows:                        launch.ErrTimeout,
		"echo queued and waiting; sleep 600": launch.ErrTimeout,
	} {
		err := launch.RunAfterQueue(t.Context(), []string{"sh", "-c", script}, 2*time.Second, io.Discard, io.Discard)
		assert.ErrorIs(t, err, want, script)
	}
}

func TestWhichLaunchersQueueEachTime(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "")
	assert.True(t, launch.QueuesEachTime([]string{"timeout", "1h", "srun", "-N2"}))
	assert.True(t, launch.QueuesEachTime([]string{"salloc", "-N2", "mpirun"}))
	assert.False(t, launch.QueuesEachTime([]string{"mpirun"}))
	t.Setenv("SLURM_JOB_ID", "7")
	assert.False(t, launch.QueuesEachTime([]string{"srun"}))
}
