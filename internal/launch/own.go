package launch

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// endingSignals are those by which people and schedulers end a job.
	endingSignals = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}
	// passedSignals are all that are meant for the job, and would end this process.
	passedSignals = append([]syscall.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}, endingSignals...)
)

// A Status is how a process ended. It is 0 for success.
type Status syscall.WaitStatus

func (s Status) String() string {
	if status := syscall.WaitStatus(s); status.Signaled() {
		return fmt.Sprint("signal: ", status.Signal())
	}
	return fmt.Sprint("exit status ", s.code())
}

// code is the status as a shell shows it.
func (s Status) code() int {
	const firstOfSignals = 128
	if status := syscall.WaitStatus(s); status.Signaled() {
		return firstOfSignals + int(status.Signal())
	}
	return syscall.WaitStatus(s).ExitStatus()
}

// Imitate ends this process by the same signal if Go can do that quietly, and else returns the code to exit with.
func (s Status) Imitate() int {
	status := syscall.WaitStatus(s)
	if killer := status.Signal(); killer == syscall.SIGKILL || slices.Contains(endingSignals, killer) {
		signal.Reset(killer)
		_ = syscall.Kill(os.Getpid(), killer) // the code says the same
		time.Sleep(time.Second)
	}
	return s.code()
}

// An Own is a job whose input, output and signals are its own. It lives on if this process is killed.
type Own struct {
	exited  chan struct{}
	status  Status
	wasTold atomic.Bool
}

// StartOwn starts a job in this process's group, and passes signals on to it from then on.
func StartOwn(argv []string) (*Own, error) {
	signals := make(chan os.Signal, len(passedSignals))
	for _, passed := range passedSignals {
		// Asking for a signal would undo nohup.
		if !signal.Ignored(passed) {
			signal.Notify(signals, passed)
		}
	}
	// A message of ours into a closed pipe must not end this process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		signal.Stop(signals)
		return nil, fmt.Errorf("%w %s: %w", ErrNotStarted, argv[0], err)
	}
	job := &Own{exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status tells
		job.status = Status(cmd.ProcessState.Sys().(syscall.WaitStatus))
		close(job.exited)
	}()
	go job.pass(signals, cmd.Process)
	return job, nil
}

func (job *Own) pass(signals <-chan os.Signal, to *os.Process) {
	for received := range signals {
		if slices.Contains(endingSignals, received.(syscall.Signal)) {
			job.wasTold.Store(true)
		}
		// A terminal has sent these to the job too, and srun takes a second one for an order to abort.
		isFromKeyboard := (received == syscall.SIGINT || received == syscall.SIGQUIT) && isInForeground()
		if !isFromKeyboard {
			_ = to.Signal(received) // fails if it has ended
		}
	}
}

func isInForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

// Wait returns once the job has ended. Any number of callers may wait.
func (job *Own) Wait() Status {
	<-job.exited
	return job.status
}

// WasToldToEnd reports whether a job that has ended got a signal to do so, through this process or directly.
func (job *Own) WasToldToEnd() bool {
	diedOf := func(ending syscall.Signal) bool { return job.Wait().code() == Status(ending).code() }
	return job.wasTold.Load() || slices.ContainsFunc(endingSignals, diedOf)
}
