#include "timerpool.h"

#include <stdlib.h>

#include "layout.h"
#include "atomics.h"

/* A host can be some thousand launches ahead of its GPU, and the collector comes a little later still. */
enum { mostTimers = 1 << 14 };

/* The sample soon thins out to one launch in this many, which costs 0.4% if each loses all its overlap.
 * The intervals are odd, and this one prime, so that they do not keep time with a job's loops. */
enum { longestInterval = 257 };

timingMethod timerPoolSample(timerPool *pool, int kind, uint64_t bytes) {
  if (pool->hasFewQueues || kind == timerPoolPointToPoint) {
    STORE(pool->hasPolled, true);
    return (timingMethod){.standsFor = 1, .isPolled = true};
  }
  sampling *own = &pool->kinds[kind][traceSizeBit(bytes)];
  if (own->toSkip > 0) {
    own->toSkip--;
    return (timingMethod){0};
  }
  /* A sample stands for the launches up to the next. The first, which is often slow, stands only for itself. */
  int interval = own->interval == 0 ? 1 : 4 * own->interval - 1;
  own->interval = interval < longestInterval ? interval : longestInterval;
  own->toSkip = own->interval - 1;
  return (timingMethod){.standsFor = own->interval};
}

timingMethod timerPoolWithEnd(timerPool *pool, timingMethod method) {
  if (method.standsFor > 0) return method;
  return pool->hasFewQueues ? timerPoolSample(pool, 0, 0) : (timingMethod){.standsFor = 1};
}

static timer *takeTimer(timerPool *pool) {
  if (!pool->spare) pool->spare = __atomic_exchange_n(&pool->returned, NULL, __ATOMIC_ACQUIRE);
  timer *taken = pool->spare;
  if (taken) {
    pool->spare = taken->next;
    return taken;
  }
  if (pool->timers == 0) pool->place = cudaCurrentPlace();
  if (pool->timers == mostTimers || !pool->place.context) return NULL;
  taken = calloc(1, sizeof *taken);
  pool->timers += taken != NULL;
  return taken;
}

static bool record(cudaEvent *event, unsigned flags, void *stream) {
  if (!*event && cuda.createEvent(event, flags) != cudaSuccess) {
    *event = NULL;
    return false;
  }
  return cuda.recordEvent(*event, stream) == cudaSuccess;
}

bool timerPoolStart(timerPool *pool, void *stream, uint64_t group, timingMethod method) {
  /* An event would become a part of the graph. */
  int status;
  if (cuda.captureStatus(stream, &status) != cudaSuccess || status != cudaNotCapturing) return false;

  timer *taken = takeTimer(pool);
  if (!taken) return false;
  if (!record(&taken->start, cudaEventWithTime, stream)) {
    timerPoolReturn(pool, taken);
    return false;
  }
  taken->group = group;
  taken->method = method;
  taken->seenRunning = 0;
  pool->running = taken;
  pool->stream = stream;
  return true;
}

timer *timerPoolStop(timerPool *pool) {
  timer *stopped = pool->running;
  pool->running = NULL;
  if (!stopped || !stopped->method.standsFor) return stopped;
  unsigned flags = stopped->method.isPolled ? cudaEventWithoutTime : cudaEventWithTime;
  if (!record(timerPoolEndOf(stopped), flags, pool->stream)) stopped->method = (timingMethod){0};
  return stopped;
}

void timerPoolReturn(timerPool *pool, timer *used) {
  used->next = LOAD(pool->returned);
  while (!__atomic_compare_exchange_n(&pool->returned, &used->next, used, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {}
}

static void freeTimers(timer *list, bool isInContext) {
  while (list) {
    timer *freed = list;
    list = freed->next;
    if (isInContext && freed->start) cuda.destroyEvent(freed->start);
    if (isInContext && freed->end) cuda.destroyEvent(freed->end);
    if (isInContext && freed->polledEnd) cuda.destroyEvent(freed->polledEnd);
    free(freed);
  }
}

void timerPoolFree(timerPool *pool, bool isInContext) {
  if (pool->running) timerPoolReturn(pool, pool->running);
  freeTimers(pool->spare, isInContext);
  freeTimers(pool->returned, isInContext);
}
