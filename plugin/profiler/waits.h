/* The durations of a few of a communicator's launches, which are the same launches on all its ranks. A collective
 * ends everywhere at about the same time, so the rank with the shortest duration arrived last. */
#ifndef WAITS_H
#define WAITS_H

#include <stdbool.h>
#include <stdint.h>

#include "buffer.h"

enum { waitsRoom = 32 };

/* The collector writes these while the writer reads them, so a sample's number and its duration share a word. */
typedef struct {
  struct {
    uint64_t launchAndNanos, nanosPerLaunch;
  } samples[waitsRoom];
  uint64_t taken, lastLaunch, lastStart;
} waits;

/* Takes the count of a communicator's launched groups. The first samples come soon, and later ones half as often as
 * those of timerpool.c. The intervals are prime, so that they do not keep time with a job's loops. */
static inline bool waitsAreDue(uint64_t launch) {
  enum { earlySamples = 16, earlyInterval = 7, laterInterval = 521 };
  return launch % (launch <= earlySamples * earlyInterval ? earlyInterval : laterInterval) == 0;
}

/* Takes such a launch, with its start and duration on the GPU's clock. */
void waitsAdd(waits *all, uint64_t launch, uint64_t start, uint64_t nanos);

/* Adds the list of layout.h. */
void waitsEncode(const waits *all, byteBuffer *to);

#endif
