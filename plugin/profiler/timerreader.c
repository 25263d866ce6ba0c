#include <stdlib.h>
#include <string.h>

#include "calllog.h"
#include "commtrace.h"

/* CUDA tells only the time between two events, as a float. So a clock keeps the last event that it read, with its time,
 * and measures the next from there. It begins at the host's time. */
typedef struct gpuClock {
  struct gpuClock *next;
  cudaPlace place;
  int users;
  cudaEvent anchor;
  uint64_t nanos;
} gpuClock;

typedef struct {
  uint64_t group, bytes;
  uint32_t number;
  uint16_t total;
} untimedOp;

/* More wait only if their launches get no timers. */
enum { mostUntimedOps = 1 << 16 };

static gpuClock *clocks;

static gpuClock *joinClock(cudaPlace place) {
  gpuClock *clock = clocks;
  while (clock && !(clock->place.context == place.context && clock->place.id == place.id)) clock = clock->next;
  if (!clock) {
    clock = malloc(sizeof *clock);
    if (!clock) return NULL;
    *clock = (gpuClock){.next = clocks, .place = place, .nanos = hostTime()};
    clocks = clock;
  }
  clock->users++;
  return clock;
}

static void leaveClock(gpuClock *clock, bool isInContext) {
  if (!clock || --clock->users > 0) return;
  gpuClock **link = &clocks;
  while (*link != clock) link = &(*link)->next;
  *link = clock->next;
  if (isInContext && clock->anchor) cuda.destroyEvent(clock->anchor);
  free(clock);
}

static bool nanosBetween(cudaEvent from, cudaEvent to, int64_t *nanos) {
  float millis;
  if (cuda.millisBetween(&millis, from, to) != cudaSuccess) return false;
  *nanos = (double)millis * nanosPerMilli + (millis < 0 ? -0.5 : 0.5);
  return true;
}

/* Moves the clock to a timer's start. The two swap their events, as the timer's will be recorded again. */
static bool moveClock(gpuClock *clock, timer *passed) {
  int64_t sinceAnchor = 0;
  if (clock->anchor && !nanosBetween(clock->anchor, passed->start, &sinceAnchor)) return false;
  cudaEvent spare = clock->anchor;
  clock->anchor = passed->start;
  passed->start = spare;
  clock->nanos += sinceAnchor;
  return true;
}

void timerReaderAddTimer(commTrace *trace, timer *launched) {
  timerReader *reader = &trace->timerReader;
  launched->next = NULL;
  if (reader->oldest) {
    reader->newest->next = launched;
  } else {
    reader->oldest = launched;
  }
  reader->newest = launched;
}

static void dropOldestTimer(commTrace *trace) {
  timer *dropped = trace->timerReader.oldest;
  trace->timerReader.oldest = dropped->next;
  timerPoolReturn(&trace->timers, dropped);
}

void timerReaderAddOp(commTrace *trace, const hookNote *op) {
  timerReader *reader = &trace->timerReader;
  if (op->call.group == reader->group) {
    callLogStart(trace, op->number, reader->start);
    return;
  }
  byteBuffer *waiting = &reader->untimedOps;
  if (waiting->hasFailed || waiting->size == mostUntimedOps * sizeof(untimedOp)) bufferCut(waiting, 0);
  untimedOp added = {.group = op->call.group, .bytes = op->call.bytes, .number = op->number, .total = op->total};
  bufferAdd(waiting, &added, sizeof added);
}

/* One kernel runs all ops of a group, so they share its duration by their sizes. */
static void shareDuration(commTrace *trace, const untimedOp *ops, size_t count, uint64_t nanos, timingMethod method) {
  double bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += ops[i].bytes;
  uint64_t start = trace->timerReader.start;
  for (size_t i = 0; i < count; i++) {
    uint64_t own = nanos * (bytes > 0 ? ops[i].bytes / bytes : 1.0 / count);
    totalsAddTime(&trace->totals, ops[i].total, own, method.standsFor);
    if (method.isPolled) {
      callLogPolled(trace, ops[i].number, start, own);
    } else {
      callLogSpan(trace, ops[i].number, start, start + own);
      start += own;
    }
  }
}

/* Times the ops of a timer's group, given how many untimed ops are done with. Returns how many are done with now. */
static size_t readTimer(commTrace *trace, timer *passed, size_t done) {
  timerReader *reader = &trace->timerReader;
  int64_t duration = 0;
  bool isPolled = passed->method.isPolled;
  bool hasEnd = passed->method.standsFor && (isPolled || nanosBetween(passed->start, passed->end, &duration));
  if (!moveClock(reader->clock, passed)) return done;
  RAISE(trace->gpuProgress, 1);
  if (passed->group != reader->group) {
    reader->group = passed->group;
    reader->start = reader->clock->nanos;
    reader->seenRunning = 0;
  }
  reader->seenRunning += passed->seenRunning;
  bool hasMoreKernels = passed->next && passed->next->group == passed->group;
  if (hasMoreKernels) return done;

  const untimedOp *ops = (untimedOp *)reader->untimedOps.bytes;
  size_t count = reader->untimedOps.size / sizeof *ops;
  size_t first = done;
  while (first < count && ops[first].group < reader->group) first++;
  size_t end = first;
  while (end < count && ops[end].group == reader->group) end++;
  int64_t nanos = isPolled ? reader->seenRunning : reader->clock->nanos + duration - reader->start;
  if (hasEnd && nanos >= 0) {
    if (passed->method.waitLaunch) waitsAdd(&trace->waits, passed->method.waitLaunch, reader->start, nanos);
    shareDuration(trace, ops + first, end - first, nanos, passed->method);
  } else {
    for (size_t i = first; i < end; i++) callLogStart(trace, ops[i].number, reader->start);
  }
  return end;
}

static void readPassedTimers(commTrace *trace) {
  timerReader *reader = &trace->timerReader;
  size_t done = 0;
  while (reader->oldest) {
    __auto_type oldest = reader->oldest;
    int result = cuda.queryEvent(oldest->method.standsFor ? *timerPoolEndOf(oldest) : oldest->start);
    if (result == cudaNotReady) break;
    if (result == cudaSuccess) done = readTimer(trace, reader->oldest, done);
    dropOldestTimer(trace);
  }
  if (done == 0) return;
  byteBuffer *ops = &reader->untimedOps;
  size_t doneBytes = done * sizeof(untimedOp);
  memmove(ops->bytes, ops->bytes + doneBytes, ops->size - doneBytes);
  bufferCut(ops, ops->size - doneBytes);
}

void timerReaderAdvance(commTrace *trace, uint64_t sinceLastCall) {
  timerReader *reader = &trace->timerReader;
  if (!reader->oldest) return;
  if (!reader->clock) reader->clock = joinClock(trace->timers.place);
  cudaVisit visit;
  if (!reader->clock || !cudaEnter(reader->clock->place, &visit)) return;
  readPassedTimers(trace);
  timer *next = reader->oldest;
  /* The end is looked at last, so that both are known at one moment. */
  bool isRunning = next && next->method.isPolled && cuda.queryEvent(next->start) == cudaSuccess &&
                   cuda.queryEvent(next->polledEnd) == cudaNotReady;
  if (isRunning) next->seenRunning += sinceLastCall;
  cudaLeave(visit);
}

void timerReaderClose(commTrace *trace) {
  timerReader *reader = &trace->timerReader;
  while (reader->oldest) dropOldestTimer(trace);
  bufferFree(&reader->untimedOps);

  cudaVisit visit;
  bool isInContext = trace->timers.timers > 0 && cudaEnter(trace->timers.place, &visit);
  leaveClock(reader->clock, isInContext);
  timerPoolFree(&trace->timers, isInContext);
  if (isInContext) cudaLeave(visit);
}
