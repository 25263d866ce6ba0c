#include <stdlib.h>
#include <string.h>

#include "calllog.h"
#include "tracer.h"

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

void timelineAddTimer(tracer *trace, timer *launched) {
  timeline *line = &trace->timeline;
  launched->next = NULL;
  if (line->oldest) {
    line->newest->next = launched;
  } else {
    line->oldest = launched;
  }
  line->newest = launched;
}

static void dropOldestTimer(tracer *trace) {
  timer *dropped = trace->timeline.oldest;
  trace->timeline.oldest = dropped->next;
  stopwatchReturn(&trace->stopwatch, dropped);
}

void timelineAddOp(tracer *trace, const hookNote *op) {
  timeline *line = &trace->timeline;
  if (op->call.group == line->group) {
    callLogStart(trace, op->number, line->start);
    return;
  }
  byteBuffer *waiting = &line->untimedOps;
  if (waiting->hasFailed || waiting->size == mostUntimedOps * sizeof(untimedOp)) bufferCut(waiting, 0);
  untimedOp added = {.group = op->call.group, .bytes = op->call.bytes, .number = op->number, .total = op->total};
  bufferAdd(waiting, &added, sizeof added);
}

/* One kernel runs all ops of a group, so they share its duration by their sizes. */
static void shareDuration(tracer *trace, const untimedOp *ops, size_t count, uint64_t nanos, timingMethod method) {
  double bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += ops[i].bytes;
  uint64_t start = trace->timeline.start;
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
static size_t readTimer(tracer *trace, timer *passed, size_t done) {
  timeline *line = &trace->timeline;
  int64_t duration = 0;
  bool isPolled = passed->method.isPolled;
  bool hasEnd = passed->method.standsFor && (isPolled || nanosBetween(passed->start, passed->end, &duration));
  if (!moveClock(line->clock, passed)) return done;
  RAISE(trace->gpuProgress, 1);
  if (passed->group != line->group) {
    line->group = passed->group;
    line->start = line->clock->nanos;
    line->seenRunning = 0;
  }
  line->seenRunning += passed->seenRunning;
  bool hasMoreKernels = passed->next && passed->next->group == passed->group;
  if (hasMoreKernels) return done;

  const untimedOp *ops = (untimedOp *)line->untimedOps.bytes;
  size_t count = line->untimedOps.size / sizeof *ops;
  size_t first = done;
  while (first < count && ops[first].group < line->group) first++;
  size_t end = first;
  while (end < count && ops[end].group == line->group) end++;
  int64_t nanos = isPolled ? line->seenRunning : line->clock->nanos + duration - line->start;
  if (hasEnd && nanos >= 0) {
    shareDuration(trace, ops + first, end - first, nanos, passed->method);
  } else {
    for (size_t i = first; i < end; i++) callLogStart(trace, ops[i].number, line->start);
  }
  return end;
}

static void readPassedTimers(tracer *trace) {
  timeline *line = &trace->timeline;
  size_t done = 0;
  while (line->oldest) {
    int result = cuda.queryEvent(line->oldest->method.standsFor ? *stopwatchEndOf(line->oldest) : line->oldest->start);
    if (result == cudaNotReady) break;
    if (result == cudaSuccess) done = readTimer(trace, line->oldest, done);
    dropOldestTimer(trace);
  }
  if (done == 0) return;
  byteBuffer *ops = &line->untimedOps;
  size_t doneBytes = done * sizeof(untimedOp);
  memmove(ops->bytes, ops->bytes + doneBytes, ops->size - doneBytes);
  bufferCut(ops, ops->size - doneBytes);
}

void timelineAdvance(tracer *trace, uint64_t sinceLastCall) {
  timeline *line = &trace->timeline;
  if (!line->oldest) return;
  if (!line->clock) line->clock = joinClock(trace->stopwatch.place);
  cudaVisit visit;
  if (!line->clock || !cudaEnter(line->clock->place, &visit)) return;
  readPassedTimers(trace);
  timer *next = line->oldest;
  /* The end is looked at last, so that both are known at one moment. */
  bool isRunning = next && next->method.isPolled && cuda.queryEvent(next->start) == cudaSuccess &&
                   cuda.queryEvent(next->polledEnd) == cudaNotReady;
  if (isRunning) next->seenRunning += sinceLastCall;
  cudaLeave(visit);
}

void timelineClose(tracer *trace) {
  timeline *line = &trace->timeline;
  while (line->oldest) dropOldestTimer(trace);
  bufferFree(&line->untimedOps);

  cudaVisit visit;
  bool isInContext = trace->stopwatch.timers > 0 && cudaEnter(trace->stopwatch.place, &visit);
  leaveClock(line->clock, isInContext);
  stopwatchFree(&trace->stopwatch, isInContext);
  if (isInContext) cudaLeave(visit);
}
