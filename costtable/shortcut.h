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

static inline const costtableBucket *findBucket(const costtableRoute *route, const costtableCall *call) {
  const costtableIndex *index = route->complete[isCommon(call->pipeOps) ? call->pipeOps : 0];
  uint64_t oddBytes = call->bytes | 1;             /* gives a size of 0 a highest bit; index.go allows for it */
  int highestBit = 63 ^ __builtin_clzll(oddBytes); /* 63 - clz, in the form that compiles to one instruction */
  costtableOctave octave = index->octaves[highestBit];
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
  if (unlikely(cell == costtableUnsettled)) return false;
  if (cell == costtableNoCell) {
    answer->cell = -1;
  } else {
    bool offered = call->costs[cell] >= 0;
    if (unlikely(!offered)) return false;
    answer->cell = cell;
  }
  answer->choice = table->spans[bucket->span + beyond].firstChoice;
  answer->channels = bucket->answers[beyond].channels;
  return true;
}

#endif
