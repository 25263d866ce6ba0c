/* The collector's half of our own clock: it reads a communicator's timers, and gives their times to its ops.
 * One thread at a time calls these functions. */
#ifndef TIMELINE_H
#define TIMELINE_H

#include "buffer.h"
#include "notes.h"
#include "stopwatch.h"

typedef struct {
  struct gpuClock *clock; /* shared by the communicators of a context */
  timer *oldest, *newest; /* NCCL runs a communicator's kernels in order */
  byteBuffer untimedOps;  /* those that wait for a timer, oldest first */

  /* These are of the latest group that has started. */
  uint64_t group, start, seenRunning;
} timeline;

void timelineAddTimer(struct tracer *trace, timer *launched);

/* Takes a transfer too. NCCL reports an op before or after its launch. */
void timelineAddOp(struct tracer *trace, const hookNote *op);

/* Reads the timers that the GPU has passed. A polled one that is running is credited with the nanoseconds since the
 * last call. */
void timelineAdvance(struct tracer *trace, uint64_t sinceLastCall);

/* Frees all events of a communicator that has ended. */
void timelineClose(struct tracer *trace);

#endif
