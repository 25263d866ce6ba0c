/* Our own clock: CUDA events around a communicator's kernels. This is the hooks' half; timerreader.h reads them.
 *
 * Every launch gets an event before its kernel, which costs the GPU nothing. An event that takes the time after a
 * kernel holds up its whole hardware queue until the kernel ends. So only a sparse sample of launches gets one.
 *
 * Even that is too many for a receive, which may wait for a later send in the same queue, and for a job that has few
 * queues, as Megatron has. Such a launch is polled: it gets an event that takes no time and holds nothing up, and the
 * collector looks which kernel is running a thousand times a second. */
#ifndef TIMERPOOL_H
#define TIMERPOOL_H

#include "cudadriver.h"
#include "nccl_tuner_abi.h"

/* How the duration of a group's kernels is measured. */
typedef struct {
  uint32_t standsFor; /* how many launches, if it is in the sample; else 0, and its kernels get no end */
  bool isPolled;
  uint64_t waitLaunch; /* its number, if waits.h wants it; else 0 */
} timingMethod;

/* The events of one kernel. They are made when they are first needed, and used again once they have been read. */
typedef struct timer {
  struct timer *next;
  cudaEvent start, end, polledEnd;
  uint64_t group;
  timingMethod method;
  uint64_t seenRunning; /* nanoseconds, if it is polled */
} timer;

/* Launches are sampled by kind and size, so that a rare one is not missed. A kind is a collective, or one of these. */
enum { timerPoolAllToAll = abiNumCollectives, timerPoolPointToPoint };
enum { timerPoolSizes = 64 };

typedef struct {
  uint16_t interval, toSkip;
} sampling;

typedef struct {
  bool hasFewQueues;
  bool hasPolled;  /* any launch so far; the recorder's threads read it */
  cudaPlace place; /* known from the first timer on */
  sampling kinds[timerPoolAllToAll + 1][timerPoolSizes];
  timer *spare;
  timer *returned; /* the collector adds to it */
  unsigned timers;

  /* These are of the kernel that is being launched. */
  timer *running;
  void *stream;
} timerPool;

/* Counts a launch, and chooses how to time it. */
timingMethod timerPoolSample(timerPool *pool, int kind, uint64_t bytes);

/* Returns a method that measures a launch's duration, and that is otherwise like the given one. */
timingMethod timerPoolWithEnd(timerPool *pool, timingMethod method);

/* These come just before and just after the launch. The first returns false if the kernel cannot be timed. */
bool timerPoolStart(timerPool *pool, void *stream, uint64_t group, timingMethod method);
timer *timerPoolStop(timerPool *pool);

static inline cudaEvent *timerPoolEndOf(timer *of) { return of->method.isPolled ? &of->polledEnd : &of->end; }

/* Any thread may give a timer back. */
void timerPoolReturn(timerPool *pool, timer *used);

/* Frees the timers, all of which must have come back. Their events are destroyed only within their context. */
void timerPoolFree(timerPool *pool, bool isInContext);

#endif
