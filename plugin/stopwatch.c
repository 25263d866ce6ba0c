#include "stopwatch.h"

#include <stdlib.h>

#include "layout.h"
#include "shared.h"

/* A host can be some thousand launches ahead of its GPU, and the collector comes a little later still. */
enum { mostTimers = 1 << 14 };

/* The sample soon thins out to one launch in this many, which costs 0.4% if each loses all its overlap.
 * The intervals are odd, and this one prime, so that they do not keep time with a job's loops. */
enum { longestInterval = 257 };

timingMethod stopwatchSample(stopwatch *watch, int kind, uint64_t bytes) {
  if (watch->hasFewQueues || kind == stopwatchPointToPoint) {
    STORE(watch->hasPolled, true);
    return (timingMethod){.standsFor = 1, .isPolled = true};
  }
  sampling *own = &watch->kinds[kind][traceSizeBit(bytes)];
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

static timer *takeTimer(stopwatch *watch) {
  if (!watch->spare) watch->spare = __atomic_exchange_n(&watch->returned, NULL, __ATOMIC_ACQUIRE);
  timer *taken = watch->spare;
  if (taken) {
    watch->spare = taken->next;
    return taken;
  }
  if (watch->timers == 0) watch->place = cudaCurrentPlace();
  if (watch->timers == mostTimers || !watch->place.context) return NULL;
  taken = calloc(1, sizeof *taken);
  watch->timers += taken != NULL;
  return taken;
}

static bool record(cudaEvent *event, unsigned flags, void *stream) {
  if (!*event && cuda.createEvent(event, flags) != cudaSuccess) {
    *event = NULL;
    return false;
  }
  return cuda.recordEvent(*event, stream) == cudaSuccess;
}

bool stopwatchStart(stopwatch *watch, void *stream, uint64_t group, timingMethod method) {
  /* An event would become a part of the graph. */
  int status;
  if (cuda.captureStatus(stream, &status) != cudaSuccess || status != cudaNotCapturing) return false;

  timer *taken = takeTimer(watch);
  if (!taken) return false;
  if (!record(&taken->start, cudaEventWithTime, stream)) {
    stopwatchReturn(watch, taken);
    return false;
  }
  taken->group = group;
  taken->method = method;
  taken->seenRunning = 0;
  watch->running = taken;
  watch->stream = stream;
  return true;
}

timer *stopwatchStop(stopwatch *watch) {
  timer *stopped = watch->running;
  watch->running = NULL;
  if (!stopped || !stopped->method.standsFor) return stopped;
  unsigned flags = stopped->method.isPolled ? cudaEventWithoutTime : cudaEventWithTime;
  if (!record(stopwatchEndOf(stopped), flags, watch->stream)) stopped->method = (timingMethod){0};
  return stopped;
}

void stopwatchReturn(stopwatch *watch, timer *used) {
  used->next = LOAD(watch->returned);
  while (!__atomic_compare_exchange_n(&watch->returned, &used->next, used, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {}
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

void stopwatchFree(stopwatch *watch, bool isInContext) {
  if (watch->running) stopwatchReturn(watch, watch->running);
  freeTimers(watch->spare, isInContext);
  freeTimers(watch->returned, isInContext);
}
