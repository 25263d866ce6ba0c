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
  if (__builtin_expect(~bytes > bucket->invertedSmallest, 0)) bucket->invertedSmallest = ~bytes;
  if (__builtin_expect(bytes > bucket->largest, 0)) bucket->largest = bytes;
  bucket->bytes += bytes;
  bucket->calls++;
  stats->choices[choice].hits++;
  stats->choices[choice].differed += differed;
}

static inline void statsCountPassedOver(statsCounters *stats, uint32_t choice) { stats->choices[choice].passedOver++; }

/* Whether NCCL offers a cell cheaper than the chosen one, looking at four cells at a time.
 * Costs that are not negative order as their bits do, so the sign of (cost - chosen) & ~cost tells. */
static inline bool statsHasCheaper(const float *costs, int cells, float chosen) {
  typedef uint32_t four __attribute__((vector_size(16)));
  four some, signs = {0};
  uint32_t one, limit, sign = 0;
  memcpy(&limit, &chosen, sizeof limit);
  int cell = 0;
#pragma GCC unroll 8
  for (; cell + 4 <= cells; cell += 4) {
    memcpy(&some, costs + cell, sizeof some);
    signs |= (some - limit) & ~some;
  }
  for (; cell < cells; cell++) {
    memcpy(&one, costs + cell, sizeof one);
    sign |= (one - limit) & ~one;
  }
  uint64_t halves[2];
  memcpy(halves, &signs, sizeof halves);
  return ((halves[0] | halves[1] | sign) & 0x8000000080000000) != 0;
}

#endif
