/* What is recorded of one rank of a communicator. The hooks add to it, and recorder.h takes it to the files.
 * Decisions read only its gate. */
#ifndef COMMTRACE_H
#define COMMTRACE_H

#include "atomics.h"
#include "channeltimes.h"
#include "hostclock.h"
#include "identity.h"
#include "switching/checkpoints.h"
#include "switching/gate.h"
#include "timerreader.h"
#include "totals.h"
#include "waits.h"

/* Ops and transfers are numbered modulo this, which leaves room in a ticket. */
enum { commTraceNumberBits = 28, commTraceNumbers = 1 << commTraceNumberBits };

typedef struct commTrace {
  /* These are set before the first event. */
  communicatorIdentity identity;
  int rank;
  uint64_t number;   /* among the process's traces */
  char *description; /* JSON */
  bool hasOwnClock;  /* or else NCCL gives the times */

  bool hasTuner;
  bool leads, isTimed, samplesWaits; /* a switch can change them, and so can another communicator */

  gate gate;
  checkpoints checkpoints;
  totals totals;
  waits waits;
  uint64_t unlaunchedGroups, capturedCalls, capturedBytes, droppedTimes;
  uint64_t kernelLaunches, gpuProgress;
  uint64_t ops; /* that were offered to the log */

  timerPool timers;
  channelTimes channelTimes;

  /* These belong to the recorder's threads. */
  timerReader timerReader;
  uint64_t loggedNumber;
  struct commTrace *next;
} commTrace;

/* What NCCL's times of an op or a transfer need to find it. It fits in the handle of an event. */
typedef union {
  struct {
    uint64_t number : commTraceNumberBits, total : 11, channels : 8, group : 13, isLogged : 1;
  };
  uint64_t word;
} commTraceTicket;

/* The hooks call these, and none of them waits. */
void commTraceAddAsk(commTrace *trace, uint64_t group, uint64_t bytes, traceTraits traits, uint32_t offered);
commTraceTicket commTraceAddOp(commTrace *trace, uint64_t group, uint64_t bytes, traceTraits traits);

typedef struct {
  bool withTotals, withRecentGroups, withGate;
} commTraceParts;

/* Adds the state of a communicator, as layout.h has it. Returns false if it would not hold still. */
bool commTraceEncode(const commTrace *trace, commTraceParts parts, byteBuffer *to);

#endif
