/* The path of the usual call. It is a header so that an observer can be compiled into a copy of it. */
#ifndef SHORTCUT_H
#define SHORTCUT_H

#include "costtable.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

static inline bool isCommon(int pipeOps) { return pipeOps >= 1 && pipeOps <= costtableCommonPipeOps; }

static inline const costtableBucket *findBucket(const costtableRoute *route, int pipeOps, uint64_t bytes) {
  const costtableIndex *index = route->complete[isCommon(pipeOps) ? pipeOps : 0];
  costtableOctave octave = index->octaves[63 ^ __builtin_clzll(bytes | 1)];
  return &index->buckets[octave.base + (ptrdiff_t)((bytes | 1) >> octave.shift)];
}

/* Storing the old count back spares a branch that no predictor could learn. */
static inline void setChannels(int *channels, int wanted) {
  if (channels) *channels = wanted | (*channels & -(wanted == 0));
}

/* Answers from the bucket alone, or returns false if that takes costtableSearch. The table must be of NCCL's usual size. */
static inline __attribute__((always_inline)) bool answerFromBucket(costtableClient *client, costtableDecided *decided, int collective,
                                                                   size_t bytes, int pipeOps, float *costs, int regBuff, int *channels) {
  const costtableRoute *route = &client->table.routes[collective][regBuff != 0];
  if (unlikely(!isCommon(pipeOps) && route->numParts)) return false;
  const costtableBucket *bucket = findBucket(route, pipeOps, bytes);
  size_t beyond = bytes > bucket->last;
  unsigned cell = bucket->answers[beyond].cell;
  if (unlikely(cell == costtableUnsettled || (cell != costtableNoCell && !(costs[cell] >= 0)))) return false;
  if (decided) {
    decided(client, &(costtableCall){collective, pipeOps, abiNumAlgorithms, abiNumProtocols, bytes, costs},
            client->table.spans[bucket->span + beyond].firstChoice, cell != costtableNoCell ? (ptrdiff_t)cell : -1);
  }
  if (cell != costtableNoCell) costs[cell] = 0;
  setChannels(channels, bucket->answers[beyond].channels);
  return true;
}

#endif
