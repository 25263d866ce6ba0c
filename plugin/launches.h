/* What a communicator has launched, which is the same on all its ranks, and the candidates that follow from it.
 *
 * A group's collectives are pending from the job's calls until the next group's first call. They then advance the
 * clocks if NCCL launched them, and are forgotten if not. So a clock stands still while NCCL asks about a group.
 * NCCL calls, asks and launches for a communicator on one thread at a time, so nothing here is atomic. */
#ifndef LAUNCHES_H
#define LAUNCHES_H

#include "tracer.h"
#include "trial.h"

/* A collective as the job called it. */
typedef struct {
  uint64_t group, bytes;
  int collective, dataType, root;
  bool isCaptured;
} launchCall;

typedef struct {
  uint64_t number;
  uint64_t hash;        /* of the launched groups and this one */
  unsigned collectives; /* a bit for each kind; 0 if no group is pending */
  bool isCaptured, reducesFp8, wasAsked, wasLaunched;
} pendingGroup;

typedef struct {
  const trial *plan; /* or NULL */
  pendingGroup group;
  uint64_t launchedGroups, hash;
  struct {
    uint64_t launched, pending;
  } clocks[trialMaxClasses]; /* in the order of the plan's classes */
} launchState;

void launchesNoteCall(launchState *launches, tracer *trace, const launchCall *call);

/* Takes a call to the tuner that is no probe. */
void launchesNoteAsk(launchState *launches, int collective);

void launchesNoteKernel(launchState *launches, tracer *trace, uint64_t group);

/* Settles the pending group. */
void launchesCloseGroup(launchState *launches, tracer *trace);

/* Returns the candidate that is scheduled for a call of a class. */
int launchesCandidate(const launchState *launches, const trialClass *class, int collective);

#endif
