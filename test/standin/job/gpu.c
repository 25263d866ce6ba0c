#include "gpu.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "profiler.h"
#include "variant.h"

/* A step has about ten kernels. NCCL keeps 64 times for each channel. */
enum { usualLag = 32, queueLength = 64 };

/* The GPU catches up if the host launches nothing for this long. */
enum { catchUpNanos = 50 * 1000 * 1000, nanosPerSecond = 1000 * 1000 * 1000 };

/* A kernel that crashes the job runs this long first, so that every rank reaches it. */
enum { crashDelayMicros = 200 * 1000 };

fakeStream gpuStream;

static int ownRank;
static double slowdown = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queueIsFull = PTHREAD_COND_INITIALIZER, queueHasRoom = PTHREAD_COND_INITIALIZER;
static gpuKernel queue[queueLength];
static uint64_t queued, reported;

static void misbehaveIfNamed(int cell) {
  if (cell == none || (cell != variant.crashCell && cell != variant.hangCell)) return;
  if (ownRank == 0) warnx("a kernel is stuck");
  if (ownRank == 0 && cell == variant.crashCell) {
    usleep(crashDelayMicros);
    raise(SIGKILL);
  }
  for (;;) pause();
}

static void report(const gpuKernel *kernel) {
  const decidedCall *decided = &kernel->decided;
  void *parent = kernel->event;
  if (kernel->replayed) {
    parent = profilerStartCollective(decided);
    profilerStop(parent);
  }
  /* NCCL that has lost count reports times from long ago. */
  uint64_t error = variant.staleTimes && kernel->start / 1000 % 4 != 0 ? nanosPerSecond : 0;
  void *events[commChannels];
  __atomic_store_n(&gpuStream.passedNanos, kernel->start, __ATOMIC_RELEASE);
  for (int channel = 0; channel < decided->choice.channels; channel++) {
    events[channel] = profilerStartChannel(decided->comm, parent, channel, kernel->start - error);
  }
  misbehaveIfNamed(decided->choice.cell);
  __atomic_store_n(&gpuStream.passedNanos, kernel->end, __ATOMIC_RELEASE);
  for (int channel = 0; channel < decided->choice.channels; channel++) {
    profilerEndChannel(events[channel], kernel->end - error);
  }
}

/* Waits for work, and returns the number of the kernel before which to stop. The lock is held. */
static uint64_t awaitKernels(void) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_nsec += catchUpNanos;
  deadline.tv_sec += deadline.tv_nsec / nanosPerSecond;
  deadline.tv_nsec %= nanosPerSecond;
  while (queued - reported < queueLength) {
    if (pthread_cond_timedwait(&queueIsFull, &lock, &deadline) == ETIMEDOUT) return queued;
  }
  return queued - usualLag;
}

static void *reportKernels(void *unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    uint64_t end = awaitKernels();
    pthread_mutex_unlock(&lock);
    for (uint64_t next = reported; next < end; next++) report(&queue[next % queueLength]);
    pthread_mutex_lock(&lock);
    reported = end;
    pthread_cond_signal(&queueHasRoom);
  }
  return unused;
}

void gpuStart(int rank) {
  ownRank = rank;
  /* A real GPU's clock is near the time since 1970, and no two agree. */
  gpuStream.queuedNanos = ((uint64_t)time(NULL) + 1000 * rank) * nanosPerSecond;
  pthread_t thread;
  if (pthread_create(&thread, NULL, reportKernels, NULL) != 0) errx(1, "cannot start the GPU's thread");
}

void gpuSetSlowdown(double factor) { slowdown = factor; }

static uint64_t nanosOf(double micros) { return (uint64_t)(1000 * micros * slowdown * variant.clockRate); }

void gpuIdle(double micros) { gpuStream.queuedNanos += nanosOf(micros); }

void gpuPlace(gpuKernel *kernel, double micros) {
  kernel->start = gpuStream.queuedNanos;
  gpuIdle(micros);
  kernel->end = gpuStream.queuedNanos;
}

void gpuRun(gpuKernel kernel) {
  pthread_mutex_lock(&lock);
  while (queued - reported == queueLength) pthread_cond_wait(&queueHasRoom, &lock);
  queue[queued++ % queueLength] = kernel;
  if (queued - reported == queueLength) pthread_cond_signal(&queueIsFull);
  pthread_mutex_unlock(&lock);
}

void gpuSynchronize(void) {
  pthread_mutex_lock(&lock);
  while (reported < queued) pthread_cond_wait(&queueHasRoom, &lock);
  pthread_mutex_unlock(&lock);
}
