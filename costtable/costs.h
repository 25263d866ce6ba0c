/* What NCCL's costs say about one call. match/costs.go defines the same for the tests to compare with. */
#ifndef COSTS_H
#define COSTS_H

#include <stdbool.h>
#include <string.h>

#include "nccl_tuner_abi.h"

/* match.RingPenalty. */
enum { costtableRingPenalty = 256 };

enum { costtableRingCells = ((1 << abiNumProtocols) - 1) << abiRing * abiNumProtocols };

/* NCCL's question. The lookup needs a collective below abiNumCollectives, and costs that are not NULL. */
typedef struct {
  int collective, pipeOps, algorithms, protocols, regBuff;
  size_t bytes;
  const float *costs; /* a negative cost marks a cell that NCCL does not offer */
} costtableCall;

/* Returns the cheapest offered cell of an algorithm and protocol, or -1 if there is none. Either may be -1 for any. */
ptrdiff_t costtableCheapest(const costtableCall *call, int algorithm, int protocol);

/* Does the same among the algorithms other than Ring. */
ptrdiff_t costtableCheapestOffRing(const costtableCall *call, int algorithm, int protocol);

/* Reports whether Ring costs so much more than another algorithm that NCCL must be keeping fp8 off it. */
bool costtablePenalizesRing(const costtableCall *call);

static inline bool costtableIsRing(const costtableCall *call, ptrdiff_t cell) {
  return cell >= abiRing * call->protocols && cell < (abiRing + 1) * call->protocols;
}

/* Reports whether NCCL offers a cell that costs less than a limit. It looks at four cells at a time.
 *
 * Read as unsigned integers, floats that are not negative keep their order, and the negative ones come after them.
 * SSE2 compares only signed integers, so both sides have their highest bit flipped. */
static inline bool costtableOffersBelow(const costtableCall *call, float limit) {
  const float *costs = call->costs;
  const int cells = call->algorithms * call->protocols;
  if (cells < 4) {
    ptrdiff_t cheapest = costtableCheapest(call, -1, -1);
    return cheapest >= 0 && costs[cheapest] < limit;
  }

  typedef int32_t fourCells __attribute__((vector_size(16)));
  typedef float fourFloats __attribute__((vector_size(16)));
  const fourCells flippedLimit = (fourCells)(fourFloats){limit, limit, limit, limit} ^ INT32_MIN;
  fourCells isBelow = {0};
#pragma GCC unroll 8
  for (int cell = 0; cell < cells; cell += 4) {
    fourCells bits;
    memcpy(&bits, costs + (cell + 4 <= cells ? cell : cells - 4), sizeof bits); /* the last four may overlap */
    isBelow |= (bits ^ INT32_MIN) < flippedLimit;
  }
  uint64_t halves[2];
  memcpy(halves, &isBelow, sizeof halves);
  return (halves[0] | halves[1]) != 0;
}

#endif
