/* A trial.Plan in C memory, as far as it concerns communicators of one shape. trial.go fills these structs in. */
#ifndef TRIAL_H
#define TRIAL_H

#include "costtable.h"

enum { trialMaxClasses = 64, trialBaselineCandidate = 0 };

typedef struct {
  int collective;
  uint64_t min, max;
} trialCalls;

typedef struct {
  uint8_t algorithm, protocol, channels;
} trialChoice;

typedef struct {
  uint8_t index; /* among all the plan's classes */
  trialCalls calls, clock;
  uint64_t offset, callsPerBlock, numBlocks;
  uint8_t then, samples;
  const uint8_t *schedule;    /* a candidate for each block */
  const trialChoice *choices; /* candidates 1 and up */
} trialClass;

typedef struct trial {
  const costtable *alternative; /* candidate 1 of every class, or NULL */
  const trialClass *classes;
  int numClasses;
} trial;

static inline bool trialContains(const trialCalls *calls, int collective, uint64_t bytes) {
  return collective == calls->collective && calls->min <= bytes && bytes <= calls->max;
}

/* Returns the first class that contains a call, or NULL. */
static inline const trialClass *trialClassOf(const trial *plan, int collective, uint64_t bytes) {
  for (int i = 0; i < plan->numClasses; i++) {
    if (trialContains(&plan->classes[i].calls, collective, bytes)) return &plan->classes[i];
  }
  return NULL;
}

#endif
