/* Where one rank of a communicator changes its plan. NCCL's thread passes the gate before each group of collectives,
 * and the steering thread puts barriers into it.
 *
 * Each of the two first says what it is about to do, and then looks what the other has said. So a barrier is either
 * declined, or seen by every group at or after its count. test/model has the whole protocol. */
#ifndef GATE_H
#define GATE_H

#include "buffer.h"
#include "layout.h"
#include "outcome.h"
#include "shared.h"
#include "trial.h"

/* It lasts as long as the process. */
typedef struct barrier {
  const struct barrier *older;
  const struct barrier *offeredBefore; /* in this process, so that a leak checker still finds them all */
  uint64_t at; /* a count of launched collectives */
  const trial *plan;
  outcome *outcome;
} barrier;

typedef struct {
  /* NCCL's thread writes these. The first two are the same on all ranks at the same call. */
  uint64_t launched;
  uint64_t tally[abiNumCollectives][traceSizeBuckets]; /* from which the clocks of a new plan begin */
  uint64_t undecided;                                  /* the least count at which no group has begun */

  /* The steering thread writes these. */
  const barrier *newest;
  uint16_t accepted; /* the number of a switch */
} gate;

static inline void gateTally(gate *own, int collective, uint64_t bytes) {
  RAISE(own->tally[collective][traceSizeBucket(bytes)], 1);
}

uint64_t gateTallyOf(const gate *own, const trialCalls *calls);

/* Takes the barrier whose plan has held so far, or NULL, and returns the one that holds for the next group.
 * It waits if that depends on an outcome which it cannot learn. */
const barrier *gatePass(gate *own, const barrier *current);

/* Returns false if it is too late for the barrier. The caller then declines its switch. */
bool gateOffer(gate *own, barrier *offered);

/* Adds the steering of layout.h. */
void gateEncode(const gate *own, bool withTally, byteBuffer *to);

#endif
