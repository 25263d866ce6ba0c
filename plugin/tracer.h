/* What is recorded of one rank of a communicator. The hooks add to it, and recorder.h takes it to the files.
 * Decisions read only its gate. */
#ifndef TRACER_H
#define TRACER_H

#include "channeltimes.h"
#include "checkpoints.h"
#include "communicator.h"
#include "gate.h"
#include "shared.h"
#include "timeline.h"
#include "totals.h"

/* Ops and transfers are numbered modulo this, which leaves room in a ticket. */
enum { tracerNumberBits = 28, tracerNumbers = 1 << tracerNumberBits };

typedef struct tracer {
  /* These are set before the first event. */
  communicatorIdentity identity;
  int rank;
  uint64_t number;   /* among the process's tracers */
  char *description; /* JSON */
  uint64_t capacity; /* how many calls the log takes of it */
  bool hasOwnClock;  /* or else NCCL gives the times */

  bool hasTuner;
  bool leads, isTimed; /* they can change when the process joins another communicator */

  gate gate;
  checkpoints checkpoints;
  totals totals;
  uint64_t unlaunchedGroups, capturedCalls, capturedBytes, droppedTimes;
  uint64_t kernelLaunches, gpuProgress;
  uint64_t calls, ops; /* that were offered to the log */

  stopwatch stopwatch;
  channelTimes channelTimes;

  /* These belong to the recorder's threads. */
  timeline timeline;
  uint64_t loggedNumber;
  struct tracer *next;
} tracer;

/* What NCCL's times of an op or a transfer need to find it. It fits in the handle of an event. */
typedef union {
  struct {
    uint64_t number : tracerNumberBits, total : 11, channels : 8, group : 13, isLogged : 1;
  };
  uint64_t word;
} tracerTicket;

/* The hooks call these, and none of them waits. */
void tracerAddAsk(tracer *trace, uint64_t group, uint64_t bytes, traceTraits traits, uint32_t offered);
tracerTicket tracerAddOp(tracer *trace, uint64_t group, uint64_t bytes, traceTraits traits);

/* Reports whether the log still takes the tracer's calls and their times. */
static inline bool tracerIsLogging(const tracer *trace) {
  return LOAD(trace->isTimed) && LOAD(trace->calls) < trace->capacity;
}

typedef struct {
  bool withTotals, withRecentGroups, withGate;
} tracerParts;

/* Adds the state of a communicator, as layout.h has it. Returns false if it would not hold still. */
bool tracerEncode(const tracer *trace, tracerParts parts, byteBuffer *to);

#endif
