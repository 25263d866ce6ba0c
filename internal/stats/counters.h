/* The counters that start a stats file, and the per-call code that raises them. file.go defines the rest of the file.
 *
 * NCCL asks about a communicator from one thread at a time, so plain additions suffice. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { statsCollectives = 5, statsBuckets = 64 };

/* The calls whose size has the same highest bit. Inverting the smallest size lets zero mean "none yet". */
typedef struct {
  uint64_t calls, bytes, invertedSmallest, largest;
} statsBucket;

typedef struct {
  uint64_t hits, passedOver, differed;
} statsChoice;

typedef struct {
  char magic[16];
  uint32_t version, numChoices;
  uint64_t descriptionBytes;
  statsBucket buckets[statsCollectives][statsBuckets];
  statsChoice choices[]; /* each rule, then the fallback, then calls whose fallback was not offered */
} statsCounters;

static inline void statsCountCall(statsCounters *stats, int collective, uint64_t bytes, uint32_t choice, bool differed) {
  statsBucket *bucket = &stats->buckets[collective][63 ^ __builtin_clzll(bytes | 1)];
  bucket->invertedSmallest = ~bytes > bucket->invertedSmallest ? ~bytes : bucket->invertedSmallest;
  bucket->largest = bytes > bucket->largest ? bytes : bucket->largest;
  bucket->bytes += bytes;
  bucket->calls++;
  statsChoice before = stats->choices[choice];
  stats->choices[choice].hits = before.hits + 1;
  stats->choices[choice].differed = before.differed + differed;
}

static inline void statsCountPassedOver(statsCounters *stats, uint32_t choice) { stats->choices[choice].passedOver++; }

/* Whether NCCL offers a cell cheaper than the chosen one, looking at four cells at a time. */
static inline bool statsHasCheaper(const float *costs, int cells, float chosen) {
  typedef float floats __attribute__((vector_size(16)));
  typedef int32_t flags __attribute__((vector_size(16)));
  flags cheaper = {0};
  int cell = 0;
#pragma GCC unroll 8
  for (; cell + 4 <= cells; cell += 4) {
    floats four;
    memcpy(&four, costs + cell, sizeof four);
    cheaper |= (four >= 0) & (four < chosen);
  }
  int32_t found = cheaper[0] | cheaper[1] | cheaper[2] | cheaper[3];
  for (; cell < cells; cell++) found |= (costs[cell] >= 0) & (costs[cell] < chosen);
  return found != 0;
}

#endif
