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
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A launcher gets this long to end its remote ranks before it is killed.
const gracePeriod = 3 * time.Second

// longestDeath is how long a killed process may take to give its GPU's memory back.
const longestDeath = time.Minute

var (
	// ErrTimeout is wrapped by the error of a command that ran too long.
	ErrTimeout = errors.New("timed out")
	// ErrNotStarted is wrapped by the error of a command that never ran.
	ErrNotStarted = errors.New("cannot start")

	needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

	// oneAtATime is needed because an orphan does not show which launch it came from.
	oneAtATime sync.Mutex
)

// Run runs argv in the background of the terminal, and ends all that it started here when it is done, cancelled, out
// of time or waiting at a prompt. Calls take turns.
func Run(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error {
	return command{argv: argv, stdout: stdout, stderr: stderr}.run(ctx, timeout)
}

type command struct {
	argv           []string
	stdout, stderr io.Writer
	// endsDaemons is for a script whose server would otherwise keep its GPUs and its port.
	endsDaemons bool
}

func (c command) run(ctx context.Context, timeout time.Duration) error {
	argv := c.argv
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	family := newFamily(c.endsDaemons)
	cmd := exec.CommandContext(limited, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = c.stdout, c.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error {
		// A stopped process handles no signal until it continues.
		family.signal(cmd.Process.Pid, syscall.SIGTERM, syscall.SIGCONT)
		return nil
	}
	cmd.WaitDelay = gracePeriod
	if err := cmd.Start(); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if limited.Err() != nil {
			return fmt.Errorf("%w after %s", ErrTimeout, timeout)
		}
		return fmt.Errorf("%w %s: %w", ErrNotStarted, argv[0], err)
	}
	var prompted atomic.Bool
	go func() {
		if family.awaitPrompt(limited) {
			prompted.Store(true)
			cancel()
		}
	}()

	err := cmd.Wait()
	family.end(cmd.Process.Pid)
	family.reapOrphans()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case prompted.Load():
		return fmt.Errorf("%w %s: %w", ErrNotStarted, argv[0], ErrPrompt)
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
