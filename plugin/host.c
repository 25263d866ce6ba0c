/* Keeps the Go runtime from disturbing the process that loaded it. docs/host.md lists each hazard. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host.h"
#include "nccl_tuner_abi.h"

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

/* A constructor without a priority runs in link order, which puts this one after Go's. */
__attribute__((constructor)) static void afterGoStarts(void) { pthread_sigmask(SIG_SETMASK, &loadingMask, NULL); }

/* Go raises the soft limit to one below the hard one as it starts; any other value is the host's. */
void hostRestoreFileLimit(void) {
  struct rlimit now;
  if (getrlimit(RLIMIT_NOFILE, &now) != 0) return;
  bool raisedByGo = now.rlim_max == hostFileLimit.rlim_max && now.rlim_cur == now.rlim_max - 1;
  if (raisedByGo) setrlimit(RLIMIT_NOFILE, &hostFileLimit);
}

int __real_sigaction(int signal, const struct sigaction *action, struct sigaction *previous);

/* The linker sends this library's sigaction calls here. Go may install handlers for faults, which it turns into
 * panics, and may reset SIGABRT in order to abort. Any other call only reads the current handler. */
int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *previous) {
  bool isFault = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE;
  bool resetsAbort = signal == SIGABRT && action && action->sa_handler == SIG_DFL;
  return __real_sigaction(signal, isFault || resetsAbort ? action : NULL, previous);
}

/* For the signals that Go's threads never block. On a goroutine's small stack, the host's handler would overflow. */
static void moveHandlerToSignalStack(int signal) {
  struct sigaction action;
  if (__real_sigaction(signal, NULL, &action) != 0) return;
  bool hasHandler = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  if (!hasHandler || (action.sa_flags & SA_ONSTACK)) return;
  action.sa_flags |= SA_ONSTACK;
  __real_sigaction(signal, &action, NULL);
}

/* A forked child has none of the runtime's threads, so entering Go there hangs. */
bool hostIsForkedChild(void) { return getpid() != loadingProcess; }

int hostStartThread(pthread_t *thread, void *(*run)(void *), void *argument) {
  sigset_t callerMask;
  blockAllSignals(&callerMask);
  int failure = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &callerMask, NULL);
  return failure;
}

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

/* Runs a Go function on a short-lived thread, because Go leaves a signal stack and unblocked signals on any thread
 * that enters it. Entries take turns, which bounds the runtime's threads and spares the Go side any locks. */
int hostRunInGo(int (*entry)(void *), void *argument) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  if (hostIsForkedChild()) return abiInvalidUsage;

  /* A caller that was cancelled in pthread_join would never give up its turn. */
  int cancelState;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelState);
  pthread_mutex_lock(&turn);
  moveHandlerToSignalStack(SIGCHLD);
  moveHandlerToSignalStack(SIGPROF);

  goCall call = {.entry = entry, .argument = argument, .result = abiSystemError};
  pthread_t thread;
  if (hostStartThread(&thread, runGoCall, &call) == 0) pthread_join(thread, NULL);

  pthread_mutex_unlock(&turn);
  pthread_setcancelstate(cancelState, NULL);
  return call.result;
}
