/* The collector's half of our own clock: it reads a communicator's timers, and gives their times to its ops.
 * One thread at a time calls these functions. */
#ifndef TIMERREADER_H
#define TIMERREADER_H

#include "buffer.h"
#include "hookqueue.h"
#include "timerpool.h"

typedef struct {
  struct gpuClock *clock; /* shared by the communicators of a context */
  timer *oldest, *newest; /* NCCL runs a communicator's kernels in order */
  byteBuffer untimedOps;  /* those that wait for a timer, oldest first */

  /* These are of the latest group that has started. */
  uint64_t group, start, seenRunning;
} timerReader;

void timerReaderAddTimer(struct commTrace *trace, timer *launched);

/* Takes a transfer too. NCCL reports an op before or after its launch. */
void timerReaderAddOp(struct commTrace *trace, const hookNote *op);

/* Reads the timers that the GPU has passed. A polled one that is running is credited with the nanoseconds since the
 * last call. */
void timerReaderAdvance(struct commTrace *trace, uint64_t sinceLastCall);

/* Frees all events of a communicator that has ended. */
void timerReaderClose(struct commTrace *trace);

#endif
