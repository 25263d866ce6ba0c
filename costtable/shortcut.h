/* The lookup of the usual call, which reads one bucket. It is a header so that it is compiled into its callers. */
#ifndef SHORTCUT_H
#define SHORTCUT_H

#include "costtable.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

static inline bool isCommon(int pipeOps) { return pipeOps >= 1 && pipeOps <= costtableCommonPipeOps; }

static inline const costtableRoute *findRoute(const costtable *table, const costtableCall *call) {
  return &table->routes[call->collective][call->regBuff != 0];
}

static inline uint64_t highestBit(uint64_t number) {
#ifdef __x86_64__
  /* bsr waits for the old value of its destination. In any other register, that can be the previous call's result. */
  __asm__("bsr %0, %0" : "+r"(number) : : "cc");
  return number;
#else
  return 63 - __builtin_clzll(number);
#endif
}

static inline const costtableBucket *findBucket(const costtableRoute *route, const costtableCall *call) {
  const costtableIndex *index = route->complete[isCommon(call->pipeOps) ? call->pipeOps : 0];
  uint64_t oddBytes = call->bytes | 1; /* gives a size of 0 a highest bit; index.go allows for it */
  costtableOctave octave = index->octaves[highestBit(oddBytes)];
  return &index->buckets[octave.base + (ptrdiff_t)(oddBytes >> octave.shift)];
}

/* Finds what costtableSearch would, or returns false if one bucket cannot tell.
 * The call must have abiNumAlgorithms rows and abiNumProtocols columns. */
ALWAYS_INLINE bool costtableShortcut(const costtable *table, const costtableCall *call, costtableAnswer *answer) {
  const costtableRoute *route = findRoute(table, call);
  if (unlikely(!isCommon(call->pipeOps) && route->numParts)) return false;

  const costtableBucket *bucket = findBucket(route, call);
  size_t beyond = call->bytes > bucket->last;
  unsigned cell = bucket->answers[beyond].cell;
  answer->channels = bucket->answers[beyond].channels;
  answer->choice = table->spans[bucket->span + beyond].firstChoice;
  if (unlikely(cell >= costtableNoCell)) {
    answer->cell = -1;
    if (unlikely(cell < costtableGuarded)) return cell == costtableNoCell;
    cell -= costtableGuarded;
    /* If this Ring cell shows no penalty, then neither does the cheapest one. */
    if (costtableOffersBelow(call, call->costs[cell] / costtableRingPenalty)) return false;
  }
  answer->cell = cell;
  return call->costs[cell] >= 0;
}

#endif
