/* Our own clock: CUDA events around a communicator's kernels. This is the hooks' half, and timeline.h the collector's.
 *
 * Every launch gets an event before its kernel, which costs the GPU nothing. An event that takes the time after a
 * kernel holds up its whole hardware queue until the kernel ends. So only a sparse sample of launches gets one.
 *
 * If the job has few queues, as Megatron has, even that is too many: a receive that waits for a later send would never
 * end. Every launch then gets an event that takes no time and holds nothing up, and the collector looks which kernel is
 * running a thousand times a second. */
#ifndef STOPWATCH_H
#define STOPWATCH_H

#include "driver.h"
#include "nccl_tuner_abi.h"

/* The events of one kernel. They are made when they are first needed, and used again once they have been read. */
typedef struct timer {
  struct timer *next;
  cudaEvent start, end;
  uint64_t group;
  uint32_t standsFor;   /* how many launches, if it is in the sample; else 0, and it has no end */
  uint64_t seenRunning; /* nanoseconds, if it is polled */
} timer;

/* Launches are sampled by kind, so that a rare one is not missed: a collective or transfers, and a size. */
enum { stopwatchTransfers = abiNumCollectives, stopwatchSizes = 64 };

typedef struct {
  uint16_t interval, toSkip;
} sampling;

typedef struct {
  bool isPolled;   /* the job has few hardware queues */
  cudaPlace place; /* known from the first timer on */
  sampling kinds[stopwatchTransfers + 1][stopwatchSizes];
  timer *spare;
  timer *returned; /* the collector adds to it */
  unsigned timers;

  /* These are of the kernel that is being launched. */
  timer *running;
  void *stream;
} stopwatch;

/* Counts a launch, and returns how many it stands for if it is in the sample, or else 0. */
uint32_t stopwatchSample(stopwatch *watch, int kind, uint64_t bytes);

/* These come just before and just after the launch. The first returns false if the kernel cannot be timed. */
bool stopwatchStart(stopwatch *watch, void *stream, uint64_t group, uint32_t standsFor);
timer *stopwatchStop(stopwatch *watch);

/* Any thread may give a timer back. */
void stopwatchReturn(stopwatch *watch, timer *used);

/* Frees the timers, all of which must have come back. Their events are destroyed only within their context. */
void stopwatchFree(stopwatch *watch, bool isInContext);

#endif
