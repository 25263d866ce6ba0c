/* Keeps the Go runtime from disturbing the process that loaded it. docs/host.md lists each hazard. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "plugin.h"

static pid_t loadingProcess;
static sigset_t loadingMask;
static struct rlimit hostFileLimit;

static void blockAllSignals(sigset_t *previous) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, previous);
}

/* A constructor with a priority runs before Go's. Go's threads keep the mask that they start with. */
__attribute__((constructor(101))) static void beforeGoStarts(void) {
  loadingProcess = getpid();
  getrlimit(RLIMIT_NOFILE, &hostFileLimit);
  blockAllSignals(&loadingMask);
}

/* One without a priority runs in link order, where C follows Go. */
__attribute__((constructor)) static void afterGoStarts(void) { pthread_sigmask(SIG_SETMASK, &loadingMask, NULL); }

/* Go raises the soft limit to one below the hard one as it starts; any other value is the host's. */
void hostRestoreFileLimit(void) {
  struct rlimit now;
  if (getrlimit(RLIMIT_NOFILE, &now) == 0 && now.rlim_max == hostFileLimit.rlim_max && now.rlim_cur == now.rlim_max - 1) {
    setrlimit(RLIMIT_NOFILE, &hostFileLimit);
  }
}

int __real_sigaction(int signal, const struct sigaction *action, struct sigaction *previous);

/* The linker sends this library's sigaction calls here. Go may handle its own faults, and abort. */
int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *previous) {
  bool allowed = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
                 (signal == SIGABRT && action && action->sa_handler == SIG_DFL);
  return __real_sigaction(signal, allowed ? action : NULL, previous);
}

/* Go's threads never block this signal, and a handler would overflow a goroutine's stack. */
static void moveHandlerToSignalStack(int signal) {
  struct sigaction action;
  if (__real_sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
      !(action.sa_flags & SA_ONSTACK)) {
    action.sa_flags |= SA_ONSTACK;
    __real_sigaction(signal, &action, NULL);
  }
}

/* A forked child has none of the runtime's threads, so entering Go there hangs. */
bool hostIsForkedChild(void) { return getpid() != loadingProcess; }

typedef struct {
  int (*entry)(void *);
  void *argument;
  int result;
} goCall;

static void *runGoCall(void *opaque) {
  goCall *call = opaque;
  call->result = call->entry(call->argument);
  return NULL;
}

/* Go leaves a signal stack and unblocked signals on any thread that enters it, so a short-lived one does.
 * Entries take turns, which bounds the runtime's threads and spares the Go side any locks. */
int hostRunInGo(int (*entry)(void *), void *argument) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  if (hostIsForkedChild()) return abiInvalidUsage;

  int cancelState;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelState);
  pthread_mutex_lock(&turn);
  moveHandlerToSignalStack(SIGCHLD);
  moveHandlerToSignalStack(SIGPROF);

  goCall call = {entry, argument, abiSystemError};
  pthread_t thread;
  sigset_t callerMask;
  blockAllSignals(&callerMask);
  bool started = pthread_create(&thread, NULL, runGoCall, &call) == 0;
  pthread_sigmask(SIG_SETMASK, &callerMask, NULL);
  if (started) pthread_join(thread, NULL);

  pthread_mutex_unlock(&turn);
  pthread_setcancelstate(cancelState, NULL);
  return call.result;
}
