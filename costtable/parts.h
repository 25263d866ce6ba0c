/* The candidates of a call that no complete layer decides, merged from the parts of its route. */
#ifndef PARTS_H
#define PARTS_H

#include "shortcut.h"

/* A part is for one collective or any, one regBuff or any, and one numPipeOps or any. */
enum { maxPartsPerCall = 2 * 2 * 2, anyPipeOps = -1 };

typedef struct {
  const costtableStep *chains[maxPartsPerCall]; /* the next candidate of each part */
  size_t numChains;
  bool tried[1 + abiNumAlgorithms][1 + abiNumProtocols]; /* the first row and column are the wildcards' */
} partMerge;

/* Finds, by bisection, the span that holds a size. It must be among the count that are given. */
static inline const costtableSpan *findSpan(const costtableSpan *spans, size_t count, uint64_t bytes) {
  while (count > 1) {
    size_t half = count / 2;
    spans += spans[half - 1].last < bytes ? half : 0;
    count -= half;
  }
  return spans;
}

static inline bool needsParts(const costtableRoute *route, int pipeOps) {
  return unlikely(route->numParts) && (!isCommon(pipeOps) || !route->isComplete[pipeOps]);
}

/* Returns the position of the first part whose pipeOps is not below the given one. */
static inline size_t findPart(const costtableRoute *route, int pipeOps) {
  size_t low = 0;
  size_t high = route->numParts;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (route->parts[middle].pipeOps < pipeOps) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static inline void addChains(partMerge *merge, const costtable *table, const costtableRoute *route, int pipeOps,
                             uint64_t bytes) {
  for (size_t i = findPart(route, pipeOps); i < route->numParts && route->parts[i].pipeOps == pipeOps; i++) {
    const costtablePart *part = &route->parts[i];
    const costtableSpan *span = findSpan(&table->spans[part->firstSpan], part->numSpans, bytes);
    merge->chains[merge->numChains++] = &table->steps[span->firstStep];
  }
}

static inline void startMerge(partMerge *merge, const costtable *table, const costtableRoute *route,
                              const costtableCall *call) {
  *merge = (partMerge){.numChains = 0};
  addChains(merge, table, route, anyPipeOps, call->bytes);
  if (call->pipeOps != anyPipeOps) addChains(merge, table, route, call->pipeOps, call->bytes);
}

/* Returns the candidates in rule order. Like a complete layer, it leaves out a cell that lies within an earlier one.
 * It must not be called again after a candidate with two wildcards, which ends every chain. */
static inline const costtableStep *nextCandidate(partMerge *merge) {
  for (;;) {
    size_t earliest = 0;
    for (size_t i = 1; i < merge->numChains; i++) {
      if (merge->chains[i]->choice < merge->chains[earliest]->choice) earliest = i;
    }
    const costtableStep *step = merge->chains[earliest]++;
    int row = 1 + step->algorithm;
    int column = 1 + step->protocol;
    bool hidden = merge->tried[row][column] || merge->tried[row][0] || merge->tried[0][column];
    merge->tried[row][column] = true;
    if (!hidden) return step;
  }
}

#endif
