package command_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"gotuner/test/harness"
)

// patience only turns a hang into a failure.
const patience = 5 * time.Minute

// A terminal runs the command in the foreground of a real pseudo-terminal.
type terminal struct {
	cmd      *exec.Cmd
	keyboard *os.File
	screen   strings.Builder
}

func (s *shell) startOnTerminal(args ...string) *terminal {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { keyboard.Close() })
	require.NoError(s.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(s.t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(s.t, err)
	defer device.Close()

	term := &terminal{cmd: s.command(harness.Built(s.t, "gotuner"), args...), keyboard: keyboard}
	term.cmd.Stdin, term.cmd.Stdout, term.cmd.Stderr = device, &term.screen, &term.screen
	term.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(s.t, term.cmd.Start())
	return term
}

// expect requires an exit code, and returns what the command printed.
func (term *terminal) expect(t *testing.T, code int) string {
	t.Helper()
	_ = term.cmd.Wait() // the exit code tells
	require.Equal(t, code, term.cmd.ProcessState.ExitCode(), term.screen.String())
	return term.screen.String()
}

// mockSSH writes a launcher named ssh, which runs a script and then, like the real one, gives a shell its arguments.
func (s *shell) mockSSH(script string) string {
	return s.writeScript("ssh", script+`; shift; exec sh -c "$*"`)
}

// assertEnded waits for the end of each process whose ID is a line of the file pids.
func (s *shell) assertEnded() {
	s.t.Helper()
	for pid := range strings.FieldsSeq(s.read("pids")) {
		assert.Eventually(s.t, func() bool {
			commandLine, _ := os.ReadFile("/proc/" + pid + "/cmdline") // a zombie has none
			return len(commandLine) == 0
		}, patience, 10*time.Millisecond)
	}
}

// wrappings put a launcher in the command's process group, behind a parent that never stops, and in another group.
var wrappings = map[string][]string{
	"bare":               nil,
	"timeout":            {"timeout", "600"},
	"timeout in a shell": {"sh", "-c", `timeout 600 "$@"; exit`, "sh"},
}

func TestSelftestRefusesALauncherThatPrompts(t *testing.T) {
	t.Parallel()
	for prompt, script := range map[string]string{
		"question": "read answer </dev/tty",
		"password": "stty -echo </dev/tty; read answer </dev/tty",
	} {
		for wrapping, wrapper := range wrappings {
			t.Run(prompt+" "+wrapping, func(t *testing.T) {
				s := healthyCluster(t)
				ssh := s.mockSSH("echo $$ >pids; " + script)
				args := slices.Concat([]string{"selftest", "--timeout=1h", "--"}, wrapper, []string{ssh, "host"})
				assert.Regexp(t, "ask for something on the terminal.*ssh-add", s.startOnTerminal(args...).expect(t, 1))
				s.assertEnded()
			})
		}
	}
}

func TestSelftestRunsThroughTimeoutAndSSH(t *testing.T) {
	t.Parallel()
	s := healthyCluster(t)
	worker := filepath.Join(s.dir, "it's a worker")
	require.NoError(t, os.Symlink(harness.Built(t, "gotuner"), worker))
	ssh := s.mockSSH("sleep 1") // long enough to be looked at
	s.startOnTerminal("selftest", "--ranks=1", "--worker", worker, "--", "timeout", "600", ssh, "host").expect(t, 0)
}

func TestCtrlCEndsEveryRank(t *testing.T) {
	t.Parallel()
	for wrapping, wrapper := range wrappings {
		t.Run(wrapping, func(t *testing.T) {
			s := healthyCluster(t)
			s.write("pids", "")
			ranks := []string{"sh", "-c", "echo $PPID $$ >>pids; exec sleep 600"}
			term := s.startOnTerminal(slices.Concat([]string{"selftest", "--"}, wrapper, openMPI(t, "2"), ranks)...)
			bothRun := func() bool { return strings.Count(s.read("pids"), "\n") == 2 }
			require.Eventually(t, bothRun, patience, 10*time.Millisecond)

			_, err := io.WriteString(term.keyboard, "\x03")
			require.NoError(t, err)
			assert.Contains(t, term.expect(t, 1), "interrupt")
			s.assertEnded()
		})
	}
}

func TestSelftestRunsThroughTimeoutAndMpirun(t *testing.T) {
	t.Parallel()
	args := slices.Concat([]string{"selftest", "--", "timeout", "600"}, openMPI(t, "2"))
	assert.Contains(t, healthyCluster(t).startOnTerminal(args...).expect(t, 0), "on 2 ranks")
}
