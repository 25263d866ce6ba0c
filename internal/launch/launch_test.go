package launch_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/launch"
)

// noLimit only turns a hang into a failure.
const noLimit = 5 * time.Minute

func TestFailuresAreTold(t *testing.T) {
	run := func(timeout time.Duration, argv ...string) error {
		return launch.Run(t.Context(), argv, timeout, io.Discard, io.Discard)
	}
	require.NoError(t, run(noLimit, "true"))
	assert.ErrorIs(t, run(noLimit, "./no-such-program"), launch.ErrNotStarted)
	assert.ErrorIs(t, run(50*time.Millisecond, "sleep", "600"), launch.ErrTimeout)
	var exit *exec.ExitError
	require.ErrorAs(t, run(noLimit, "sh", "-c", "exit 3"), &exit)
	assert.Equal(t, 3, exit.ExitCode())
}

// sleeper prints its process ID, and then outlasts any test, even if it is asked to end.
const sleeper = `sh -c 'trap "" TERM; echo $$; exec sleep 600'`

func isRunning(pid string) bool {
	commandLine, _ := os.ReadFile("/proc/" + pid + "/cmdline") // a zombie has none
	return len(commandLine) > 0
}

func assertEnds(t *testing.T, pid string) {
	t.Helper()
	require.Regexp(t, `^\d+$`, pid)
	assert.Eventually(t, func() bool { return !isRunning(pid) }, noLimit, 10*time.Millisecond)
}

func TestCancellingEndsTheLaunchersChildrenToo(t *testing.T) {
	for name, script := range map[string]string{
		"in its group":       "sleep 600 & echo $!; wait",
		"behind timeout":     "exec timeout 600 " + sleeper,
		"in another group":   "timeout 600 " + sleeper + " & wait",
		"in another session": "setsid " + sleeper + " & wait",
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			var child string
			output := &launch.Lines{Each: func(line []byte) {
				child = string(line)
				cancel()
			}}
			err := launch.Run(ctx, []string{"sh", "-c", script}, noLimit, output, io.Discard)
			require.ErrorIs(t, err, context.Canceled)
			assertEnds(t, child)
		})
	}
}

// leaveBehind runs a launcher that exits while a wrapped sleeper still runs, and returns the sleeper's process ID.
func leaveBehind(t *testing.T, wrapper string) string {
	var output strings.Builder
	script := "(" + wrapper + " " + sleeper + " 2>/dev/null &) | head -n 1"
	require.NoError(t, launch.Run(t.Context(), []string{"sh", "-c", script}, noLimit, &output, io.Discard))
	return strings.TrimSpace(output.String())
}

func TestOrphansEndButDaemonsAndStrangersStay(t *testing.T) {
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, stranger.Start())
	daemon := leaveBehind(t, "setsid")

	assertEnds(t, leaveBehind(t, "timeout 600"))
	assert.True(t, isRunning(strconv.Itoa(stranger.Process.Pid)))
	require.True(t, isRunning(daemon))
	require.NoError(t, exec.Command("sh", "-c", "kill -KILL "+daemon).Run())
}

func TestRecognizeLooksThroughWrappers(t *testing.T) {
	for line, want := range map[string]launch.Launcher{
		"":                                  {},
		"./submit --agent ssh":              {},
		"/usr/bin/srun -N 2 torchrun":       {Kind: launch.Srun},
		"mpirun --mca plm_rsh_agent ssh":    {Kind: launch.AnyMPI},
		"timeout 20 ssh host":               {Kind: launch.RemoteShell, Wrappers: []string{"timeout"}},
		"timeout -s KILL 1.5m ./submit ssh": {Wrappers: []string{"timeout"}},
		"env RSH=/bin/ssh mpiexec.hydra":    {Kind: launch.MPICH, Wrappers: []string{"env"}},
		"sudo -u ops env -i orterun":        {Kind: launch.OpenMPI, Wrappers: []string{"sudo", "env"}},
	} {
		assert.Equal(t, want, launch.Recognize(strings.Fields(line)), line)
	}
}

func TestOnlyARemoteShellGetsOneQuotedLine(t *testing.T) {
	argv := []string{"echo", "a;b"}
	assert.Equal(t, []string{"timeout", "20", "ssh", "host", "echo 'a;b'"},
		launch.Through([]string{"timeout", "20", "ssh", "host"}, argv))
	assert.Equal(t, []string{"srun", "echo", "a;b"}, launch.Through([]string{"srun"}, argv))
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", "*;$HOME", "`id`\n"}
	printed, err := exec.Command("sh", "-c", "printf '[%s]' "+launch.Quote(words)).Output()
	require.NoError(t, err)
	assert.Equal(t, "["+strings.Join(words, "][")+"]", string(printed))
}

func TestLinesJoinsPieces(t *testing.T) {
	var got []string
	lines := &launch.Lines{Each: func(line []byte) { got = append(got, string(line)) }}
	for _, piece := range []string{"o", "ne\r\n\ntw", "o\nthree"} {
		fmt.Fprint(lines, piece)
	}
	lines.Flush()
	assert.Equal(t, []string{"one", "two", "three"}, got)
}

func TestTailKeepsTheLastLinesThatSaySomething(t *testing.T) {
	var tail launch.Tail
	for i := range 20 {
		tail.Add(fmt.Sprint("\x1bline", i))
		tail.Add("-----")
	}
	require.Len(t, tail, 8)
	assert.Equal(t, " line19", tail[7])
}
