/* The lookup of any call, which tries the candidates in rule order. Like the shortcut, it is compiled into its caller,
 * and it never fails, locks or allocates. */
#ifndef SEARCH_H
#define SEARCH_H

#include "parts.h"

/* Returns the candidates in a call's complete layer. */
static inline const costtableStep *findChain(const costtable *table, const costtableRoute *route,
                                             const costtableCall *call) {
  const costtableBucket *bucket = findBucket(route, call);
  /* A bucket's sizes lie between the spans that its two neighbours name. */
  uint32_t first = bucket[-1].span;
  uint32_t last = bucket[1].span;
  const costtableSpan *span = findSpan(&table->spans[first], last - first + 1, call->bytes);
  return &table->steps[span->firstStep];
}

/* A wildcard is -1, so these test the two sign bits at once. */
static inline bool hasWildcard(const costtableStep *step) { return (step->algorithm | step->protocol) < 0; }
static inline bool hasTwoWildcards(const costtableStep *step) { return (step->algorithm & step->protocol) < 0; }

/* Reports whether Ring counts as not offered, because NCCL keeps this call off it. */
static inline bool costtableWithholdsRing(const costtable *table, const costtableCall *call) {
  return table->mayPenalizeRing[call->collective] && costtablePenalizesRing(call);
}

static inline ptrdiff_t findOfferedCell(const costtableCall *call, const costtableStep *step) {
  if (hasWildcard(step)) return costtableCheapest(call, step->algorithm, step->protocol);
  if (step->algorithm >= call->algorithms || step->protocol >= call->protocols) return -1;
  ptrdiff_t cell = (ptrdiff_t)step->algorithm * call->protocols + step->protocol;
  return call->costs[cell] >= 0 ? cell : -1;
}

/* Returns the cell that a candidate asks for, or -1 if it cannot have one. */
static inline ptrdiff_t findCell(const costtable *table, const costtableCall *call, const costtableStep *step) {
  ptrdiff_t cell = findOfferedCell(call, step);
  if (costtableIsRing(call, cell) && costtableWithholdsRing(table, call)) {
    return costtableCheapestOffRing(call, step->algorithm, step->protocol);
  }
  return cell;
}

/* Is told of each candidate that matches the call, but whose cell NCCL does not offer. */
typedef void costtablePassedOver(void *listener, const costtableCall *call, uint32_t choice);

/* Returns the first candidate that NCCL offers. There is always one, because a chain's last needs no cell. */
ALWAYS_INLINE costtableAnswer costtableSearch(const costtable *table, const costtableCall *call,
                                              costtablePassedOver *passedOver, void *listener) {
  const costtableRoute *route = findRoute(table, call);
  const costtableStep *chain = NULL;
  partMerge merge;
  if (needsParts(route, call->pipeOps)) {
    startMerge(&merge, table, route, call);
  } else {
    chain = findChain(table, route, call);
  }
  for (;;) {
    const costtableStep *step = chain ? chain++ : nextCandidate(&merge);
    if (hasTwoWildcards(step)) return (costtableAnswer){.cell = -1, .choice = step->choice, .channels = step->channels};
    ptrdiff_t cell = findCell(table, call, step);
    if (cell >= 0) return (costtableAnswer){.cell = cell, .choice = step->choice, .channels = step->channels};
    passedOver(listener, call, step->choice);
  }
}

#endif
