package launch

/*
#include <signal.h>
#include <stdbool.h>

static bool wasIgnored[NSIG];
static sigset_t inheritedMask;

// This runs before Go's runtime, which installs its own handlers and keeps no record of most that it replaces.
__attribute__((constructor)) static void noteInheritedSignals(void) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    wasIgnored[number] = sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
  }
  pthread_sigmask(SIG_SETMASK, NULL, &inheritedMask);
}

static void restoreInheritedSignals(void) {
  for (int number = 1; number < NSIG; number++) {
    if (wasIgnored[number]) signal(number, SIG_IGN);
  }
  pthread_sigmask(SIG_SETMASK, &inheritedMask, NULL);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
)

// Become replaces this process with a job, which gets some KEY=value words over an environment. The job inherits the
// ignored and blocked signals that this process began with. It returns only an error.
func Become(job, environment, variables []string) error {
	job = WithForwardOptions(variables, job)
	program, err := exec.LookPath(job[0])
	if err == nil || errors.Is(err, exec.ErrDot) {
		// Of several values for a variable, a Cmd keeps the last.
		merged := exec.Cmd{Env: slices.Concat(environment, variables)}
		runtime.LockOSThread() // the mask belongs to a thread
		C.restoreInheritedSignals()
		err = syscall.Exec(program, job, merged.Environ())
	}
	return fmt.Errorf("%w %s: %w", ErrNotStarted, job[0], err)
}
