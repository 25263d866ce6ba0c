package launch

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// StartBeside runs this program again with some arguments and input, and returns once that has closed its stdout.
func StartBeside(args []string, input []byte, stderr *os.File, attributes *syscall.SysProcAttr) (*exec.Cmd, error) {
	// A pipe would hold only a part of the input once this process has gone.
	descriptor, err := unix.MemfdCreate("input", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	stdin := os.NewFile(uintptr(descriptor), "input")
	defer stdin.Close()
	_, writeErr := stdin.WriteAt(input, 0)
	self, err := os.Executable()
	if err := cmp.Or(writeErr, err); err != nil {
		return nil, err
	}

	cmd := exec.Command(self, args...)
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = stdin, stderr, attributes
	stdout, err := cmd.StdoutPipe()
	if err := cmp.Or(err, cmd.Start()); err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, stdout)
	return cmd, err
}

// AwaitExit returns once a process that is no child of this one has ended. This one shares its process group, and
// outlives the signals that are meant for it. It reports whether one of those had just told it to end.
func AwaitExit(pid int) (wasTold bool) {
	const (
		pause = 100 * time.Millisecond
		// While one of its threads runs exec, a process seems gone for a moment.
		looksWhileGone = 3
		// A job may save a checkpoint before it obeys.
		longestObedience = 10 * time.Minute
	)
	var toldAt atomic.Int64
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	signal.Ignore(syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE, syscall.SIGTTOU)
	go func() {
		for range signals {
			toldAt.Store(time.Now().UnixNano())
		}
	}()

	for looks := 0; looks < looksWhileGone; time.Sleep(pause) {
		if p, err := readProcess(pid); err != nil || p.State == zombieState && p.NumThreads <= 1 {
			looks++
		} else {
			looks = 0
		}
	}
	return time.Since(time.Unix(0, toldAt.Load())) < longestObedience
}
