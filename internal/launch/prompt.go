package launch

import (
	"context"
	"errors"
	"slices"
	"time"
)

// The pause between looks at the processes grows, so that a long benchmark is hardly disturbed.
const (
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

// ErrPrompt is wrapped, beside ErrNotStarted, by the error of a command that wanted an answer on the terminal.
var ErrPrompt = errors.New("it stopped to ask for something on the terminal, such as a password, " +
	"and a launcher must run unattended; for ssh, load a key with ssh-add and log in to each host once; " +
	"for sudo, run sudo -v first")

// awaitPrompt returns true when a member asks on the terminal, and false when ctx ends.
//
// The launch runs in the background, so the kernel stops a process that reads the terminal or turns its echo off.
// Only that process's parent is told, and timeout does not pass it on. So this looks for itself.
func (f *family) awaitPrompt(ctx context.Context) bool {
	if f.self.TTY == 0 {
		return false
	}
	wasStopped := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
		// One look is not enough: a scheduler that resumes a suspended job wakes its processes one by one.
		isStopped := slices.ContainsFunc(f.members(), func(p process) bool { return p.State == stoppedState })
		if isStopped && wasStopped {
			return true
		}
		wasStopped = isStopped
	}
}
