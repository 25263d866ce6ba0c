/* What a communicator has launched, which is the same on all its ranks, and the candidates that follow from it.
 *
 * A group's collectives are pending from the job's calls until the next group's first call. They then advance the
 * clocks if NCCL launched them, and are forgotten if not. So a clock stands still while NCCL asks about a group.
 *
 * NCCL's events do not show where a group ends: each inner group ends one event, and the next call begins another. So a
 * group lasts until NCCL asks about it or launches it. Calls that bypass the tuner can then be left over from earlier
 * groups. Only the latest events count, as many as it takes to hold the bytes that NCCL asked about.
 *
 * A plan gives way to another only as a group begins, when the communicator passes its gate (gate.h).
 *
 * NCCL calls, asks and launches for a communicator on one thread at a time, so nothing here is atomic. */
#ifndef LAUNCHES_H
#define LAUNCHES_H

#include "tracer.h"
#include "trial.h"

/* A collective, a send or a receive as the job called it. */
typedef struct {
  uint64_t event; /* the number of NCCL's group event */
  uint64_t bytes;
  int collective; /* traceSend or traceReceive for a transfer */
  int dataType, root;
  bool isCaptured;
} launchCall;

typedef struct {
  uint64_t event, bytes, hash;
  int collective;
} pendingCall;

/* The sends or the receives of a group. */
typedef struct {
  uint64_t calls, bytes;
} pendingTransfers;

typedef struct {
  uint64_t number, lastEvent; /* the number is that of its first event */
  uint64_t calls, bytes;      /* of its collectives */
  unsigned collectives;       /* a bit for each kind */
  pendingTransfers sends, receives;
  int transferType;

  uint64_t earlierHash; /* of the launched groups before it */
  uint64_t spilledHash; /* of the calls that the ring has no room for */
  uint64_t askedBytes, decisionsHash;
  unsigned kernels;
  bool isCaptured, reducesFp8;
  bool hasEnded, wasAsked, wasLaunched;
  timingMethod timing;
} pendingGroup;

enum { launchesRingLength = 256 };

typedef struct {
  uint64_t launched, spilled;
  uint64_t usedCandidates;        /* a bit for each */
  uint64_t sampledBlock, samples; /* the latest block with a sample, and how many it has had */
} classClock;

typedef struct {
  const trial *plan;     /* or NULL */
  const barrier *passed; /* the one whose plan that is, or NULL */
  pendingGroup group;
  pendingCall ring[launchesRingLength]; /* the group's latest collectives */
  uint64_t launchedGroups, hash;
  bool needsDuration;                 /* the next launch; an estimate does not change that */
  classClock clocks[trialMaxClasses]; /* in the order of the plan's classes */
} launchState;

static inline uint16_t launchesSwitchNumber(const launchState *launches) {
  return launches->passed ? launches->passed->outcome->number : 0;
}

void launchesNoteCall(launchState *launches, tracer *trace, const launchCall *call);
void launchesNoteTransfer(launchState *launches, tracer *trace, const launchCall *call);

/* Takes a call to the tuner that is no probe, with the candidate that decided it. Its class may be NULL. */
void launchesNoteAsk(launchState *launches, const costtableCall *call, const trialClass *class, int candidate);

/* Reports whether the kernel is one of the pending group's, and runs now. */
bool launchesNoteKernel(launchState *launches, tracer *trace, uint64_t event);

/* Settles the pending group. */
void launchesCloseGroup(launchState *launches, tracer *trace);

/* Returns the candidate that is scheduled for a call of a class. */
int launchesCandidate(const launchState *launches, const trialClass *class, int collective);

#endif
