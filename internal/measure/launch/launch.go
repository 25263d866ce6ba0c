// Package launch runs a command through the user's launcher, and leaves nothing of it running.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// A launcher gets this long to end its remote ranks before it is killed.
const gracePeriod = 3 * time.Second

var (
	// ErrTimeout is wrapped by the error of a command that ran too long.
	ErrTimeout = errors.New("timed out")
	// ErrNotStarted is wrapped by the error of a command that never ran.
	ErrNotStarted = errors.New("cannot start")

	needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
)

// Run runs argv in a process group of its own, and ends that whole group when it is done, cancelled or out of time.
func Run(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = gracePeriod
	if err := cmd.Start(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("%w %s: %w", ErrNotStarted, argv[0], err)
	}
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if the group is already empty
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return fmt.Errorf("%w after %s", ErrTimeout, timeout)
	}
	return err
}

// Quote writes argv so that a shell reads it back unchanged.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		if !needsNoQuotes.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}
