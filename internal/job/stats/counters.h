/* The counters that start a stats file, and the per-call code that raises them. file.go defines the rest.
 *
 * NCCL asks about a communicator from one thread at a time, so plain additions suffice. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

/* Both are part of the file's format: NCCL's tuned collectives, and a bucket for each bit of a size. */
enum { statsCollectives = 5, statsBuckets = 64 };

/* The calls whose size has the same highest bit. Inverting the smallest size lets zero mean "none yet". */
typedef struct {
  uint64_t calls, bytes, invertedSmallest, largest;
} statsBucket;

typedef struct {
  uint64_t hits, passedOver, differed;
} statsChoice;

/* What a survey saw of a bucket's calls. Each field has a bit for each cell, set if that held for any call. */
typedef struct {
  uint32_t offered, chosen, optIn;
} statsCells;

typedef struct {
  char magic[16];
  uint32_t version, numChoices;
  uint64_t descriptionBytes;
  statsBucket buckets[statsCollectives][statsBuckets];
  uint64_t registeredCalls; /* this and the cells are new in version 2 */
  statsCells cells[statsCollectives][statsBuckets];
  statsChoice choices[]; /* each rule, and then those below */
} statsCounters;

/* The last is for all calls that a controller's rules or candidates decide. It is new in version 3. */
enum { statsFallback, statsFallbackNotOffered, statsSwitched, statsExtraChoices };

/* This is 63 - clz, in the form that compiles to one instruction. */
static inline int statsBucketOf(uint64_t bytes) { return 63 ^ __builtin_clzll(bytes | 1); }

static inline void statsCountCall(statsCounters *stats, int collective, uint64_t bytes, uint32_t choice,
                                  bool differed, bool isRegistered) {
  statsBucket *bucket = &stats->buckets[collective][statsBucketOf(bytes)];
  if (__builtin_expect(~bytes > bucket->invertedSmallest, 0)) bucket->invertedSmallest = ~bytes;
  if (__builtin_expect(bytes > bucket->largest, 0)) bucket->largest = bytes;
  bucket->bytes += bytes;
  bucket->calls++;
  stats->registeredCalls += isRegistered;
  stats->choices[choice].hits++;
  stats->choices[choice].differed += differed;
}

static inline void statsCountPassedOver(statsCounters *stats, uint32_t choice) { stats->choices[choice].passedOver++; }

#endif
