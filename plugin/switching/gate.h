/* Where one rank of a communicator changes its plan. NCCL's thread passes the gate before each group of collectives,
 * and the listener puts barriers into it.
 *
 * Each of the two first says what it is about to do, and then looks what the other has said. So a barrier is either
 * declined, or seen by every group at or after its count. test/model has the whole protocol. */
#ifndef GATE_H
#define GATE_H

#include "atomics.h"
#include "layout.h"
#include "outcome.h"
#include "plan.h"
#include "profiler/buffer.h"

/* It lasts as long as the process. */
typedef struct barrier {
  const struct barrier *older;
  const struct barrier *offeredBefore; /* in this process, so that a leak checker still finds them all */
  uint64_t at; /* a count of launched collectives */
  const switchPlan *plan;
  planClock clock;
  outcome *outcome;
} barrier;

static const uint64_t gateIsClosed = UINT64_MAX;

typedef struct {
  /* NCCL's thread writes these. The counts are the same on all ranks at the same call. */
  uint64_t version; /* odd while the counts change */
  uint64_t launched;
  uint64_t tally[abiNumCollectives][traceSizeBuckets];
  uint64_t countedGroup; /* the number of the latest group in them */
  uint64_t undecided;    /* the least count at which no group has begun, or gateIsClosed */

  /* The listener writes these. */
  const barrier *newest;
  uint16_t accepted; /* the number of a switch */
} gate;

/* A group is counted between these two. */
void gateBeginCounting(gate *own);
void gateCount(gate *own, int collective, uint64_t bytes, uint64_t calls);
void gateEndCounting(gate *own, uint64_t group);

uint64_t gateTallyOf(const gate *own, const planCalls *calls);

/* Moves *current, which is NULL before any switch, to the barrier that holds for the next group. It waits if that
 * depends on an outcome which is still unknown, and returns false if that does not come in time. */
bool gatePass(gate *own, const barrier **current);

/* Declines all barriers from now on. Returns false if one that is committed still lies ahead, or may. */
bool gateClose(gate *own, const barrier *current);

/* Returns false if it is too late for the barrier. The caller then declines its switch. */
bool gateOffer(gate *own, barrier *offered);

/* Adds the steering of layout.h. */
void gateEncode(const gate *own, bool withTally, byteBuffer *to);

#endif
