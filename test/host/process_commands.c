/* Commands that set up and inspect the process, to show that the library leaves it alone. */
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host.h"

static int caught[NSIG];

/* setenv KEY VALUE */
static void setVariable(void) {
  const char *key = word();
  setenv(key, restOfLine(), 1);
}

/* getenv KEY */
static void printVariable(void) {
  const char *value = getenv(word());
  puts(value ? value : "unset");
}

/* sleep MILLISECONDS */
static void sleepFor(void) { usleep(1000 * number()); }

static void changeDirectory(void) { printf("%d\n", chdir(restOfLine())); }

/* Needs more stack than a goroutine has to spare. */
static void countSignal(int signal) {
  volatile char frame[12 * 1024];
  for (size_t i = 0; i < sizeof frame; i += 64) frame[i] = 0x55;
  __atomic_fetch_add(&caught[signal], 1, __ATOMIC_RELAXED);
}

static void exitWithSignal(int signal) { _exit(100 + signal); }

static void handle(void) {
  sigaction(number(), &(struct sigaction){.sa_handler = countSignal, .sa_flags = SA_RESTART}, NULL);
}

static void exitOn(void) { sigaction(number(), &(struct sigaction){.sa_handler = exitWithSignal}, NULL); }
static void printCaught(void) { printf("%d\n", caught[number() % NSIG]); }

/* handler SIGNAL: its address and flags. */
static void printHandler(void) {
  struct sigaction action = {0};
  sigaction(number(), NULL, &action);
  printf("%zx %x\n", (size_t)action.sa_handler, action.sa_flags);
}

static sigset_t blockOne(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number());
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  return set;
}

static void block(void) { blockOne(); }

/* sigwait SIGNAL: blocks it, sends it to the process, and gives any other thread time to take it. */
static void waitForSignal(void) {
  sigset_t set = blockOne();
  for (int signal = 1; signal < NSIG; signal++) {
    if (sigismember(&set, signal)) kill(getpid(), signal);
  }
  usleep(100 * 1000);
  printf("%d\n", sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 5}));
}

/* thread-signals: whether this thread has a signal stack, then the signals that it blocks. */
static void printThreadSignals(void) {
  stack_t stack;
  sigset_t mask;
  sigaltstack(NULL, &stack);
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  printf("%d", !(stack.ss_flags & SS_DISABLE));
  for (int signal = 1; signal < NSIG; signal++) {
    if (sigismember(&mask, signal) == 1) printf(" %d", signal);
  }
  putchar('\n');
}

static bool storming;
static pthread_t stormThread;

static void *signalEveryThread(void *signal) {
  while (__atomic_load_n(&storming, __ATOMIC_RELAXED)) {
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
      if (atoi(task->d_name)) syscall(SYS_tgkill, getpid(), atoi(task->d_name), (int)(size_t)signal);
    }
    closedir(tasks);
    usleep(100);
  }
  return NULL;
}

static void startStorm(void) {
  storming = true;
  pthread_create(&stormThread, NULL, signalEveryThread, (void *)(size_t)number());
}

static void endStorm(void) {
  __atomic_store_n(&storming, false, __ATOMIC_RELAXED);
  pthread_join(stormThread, NULL);
}

/* limit RESOURCE [SOFT]: sets or prints a soft limit. */
static void limit(void) {
  struct rlimit value;
  int resource = number();
  getrlimit(resource, &value);
  if (*restOfLine()) {
    value.rlim_cur = number();
    setrlimit(resource, &value);
  }
  printf("%llu\n", (unsigned long long)value.rlim_cur);
}

/* fault SIGNAL: makes a real SIGSEGV or SIGBUS in the host's own memory. */
static void fault(void) {
  int access = number() == SIGBUS ? PROT_WRITE : PROT_NONE;
  *(volatile char *)mmap(NULL, 4096, access, MAP_SHARED, fileno(tmpfile()), 0) = 1;
}

/* runtime: the Go collector's setting and GOMAXPROCS. Only the test build tells. */
static void printRuntime(void) {
  void (*readRuntime)(int *, int *) = symbol("gotunerTestRuntime");
  int gcPercent, procs;
  readRuntime(&gcPercent, &procs);
  printf("%d %d\n", gcPercent, procs);
}

const command processCommands[] = {
    {"setenv", setVariable}, {"chdir", changeDirectory}, {"handle", handle},
    {"exit-on", exitOn},     {"caught", printCaught},    {"handler", printHandler},
    {"block", block},        {"sigwait", waitForSignal}, {"thread-signals", printThreadSignals},
    {"storm", startStorm},   {"end-storm", endStorm},    {"limit", limit},
    {"fault", fault},        {"runtime", printRuntime},  {"sleep", sleepFor},
    {"getenv", printVariable}, {NULL, NULL},
};
