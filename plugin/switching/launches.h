/* What a communicator has launched, which is the same on all its ranks, and the step of a plan that follows from it.
 *
 * A group's collectives are pending from the job's calls until the next group's first call. They are then counted
 * if NCCL launched them, and are forgotten if not. So the counts stand still while NCCL asks about a group.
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

#include "plan.h"
#include "profiler/commtrace.h"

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
  uint64_t calls, bytes;      /* of the collectives that it counts */
  unsigned collectives;       /* a bit for each kind */
  pendingTransfers sends, receives;
  int transferType;

  uint64_t earlierHash; /* of the launched groups before it */
  uint64_t spilledHash; /* of the calls that the ring has no room for */
  uint64_t askedBytes, decisionsHash;
  uint64_t asks, broadcasts;
  unsigned kernels;
  bool isCaptured, reducesFp8;
  bool hasEnded, wasAsked, wasLaunched;
  timingMethod timing;
} pendingGroup;

enum { launchesRingLength = 256 };

typedef struct {
  uint64_t usedCandidates;       /* a bit for each */
  uint64_t sampledStep, samples; /* the latest step with a sample, and how many it has had */
} classUse;

/* Why a rank cannot tell what the other ranks choose. */
typedef enum { doubtNone, doubtOfOutcome, doubtOfCount } launchDoubt;

static const uint64_t launchesNoStep = UINT64_MAX;

typedef struct {
  bool isSteered;
  /* From 2.29, NCCL reports no launch of a broadcast. Only a rank that also sends would then count one. */
  bool skipsBroadcasts;

  const barrier *passed; /* the one whose plan holds, or NULL */
  const gate *gate;      /* which has the counts, once a barrier is passed */
  uint64_t step;         /* of that plan, or launchesNoStep */
  bool isOnSchedule;     /* some of the plan's steps are still to come */
  bool lacksOutcome, hasLostEvents; /* neither is ever undone */

  pendingGroup group;
  pendingCall ring[launchesRingLength]; /* the group's latest collectives */
  uint64_t launchedGroups, hash;
  bool needsDuration;            /* the next launch; an estimate does not change that */
  classUse uses[planMaxClasses]; /* by the class's index */
} launchState;

static inline uint16_t launchesSwitchNumber(const launchState *launches) {
  return launches->passed ? launches->passed->outcome->number : 0;
}

static inline bool launchesSkips(const launchState *launches, int collective) {
  return launches->skipsBroadcasts && collective == abiBroadcast;
}

/* NCCL asks about grouped broadcasts as an allgather that the job never called, and can crash on its channels. */
static inline bool launchesMayBeBroadcasts(const launchState *launches, const costtableCall *call) {
  return call->collective == abiAllGather && launches->group.broadcasts > 0;
}

void launchesNoteCall(launchState *launches, commTrace *trace, const launchCall *call);
void launchesNoteTransfer(launchState *launches, commTrace *trace, const launchCall *call);

/* Takes a call to the tuner that is no probe, and whether NCCL still has our mask of events. If it returns a doubt,
 * the call has no safe answer. */
launchDoubt launchesNoteAsk(launchState *launches, commTrace *trace, const costtableCall *call, bool hasOurMask);

/* Takes the candidate that decided that call, and how many of its class's durations a step is to measure. */
void launchesNoteCandidate(launchState *launches, int classIndex, int candidate, unsigned samples);

/* Reports whether the kernel is one of the pending group's, and runs now. */
bool launchesNoteKernel(launchState *launches, commTrace *trace, uint64_t event);

/* Settles the pending group. */
void launchesCloseGroup(launchState *launches, commTrace *trace);

#endif
