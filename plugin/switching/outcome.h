/* What became of a switch. Its outcome is a file that can be made only once, so all who read it learn the same.
 * Package trial names the files. */
#ifndef OUTCOME_H
#define OUTCOME_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { outcomeUnknown, outcomeCommit, outcomeAbort } outcomeKind;

/* A process has one for each switch that it has seen, which lasts as long as the process. Any thread may use it. */
typedef struct outcome {
  const struct outcome *seenBefore; /* so that a leak checker still finds them all */
  const char *switches; /* their folder */
  uint16_t number;
  uint64_t patience; /* the nanoseconds for which a collective waits for it */
  outcomeKind known;
  bool isAwaited;
} outcome;

/* Is for NCCL's threads, which touch no file, since a file system can stand still for good. It has the listener abort
 * the switch unless that has an outcome, and waits. Returns outcomeUnknown once its patience is spent. */
outcomeKind outcomeAwait(outcome *of);

/* The rest is for the listener. This looks for the outcome once, and first tries to abort if told to or awaited. */
outcomeKind outcomeLook(outcome *of, bool aborts);

/* Pauses between two looks, and only briefly once the outcome is awaited. */
void outcomePause(outcome *of, uint64_t nanos);

/* Is for a process with a rank that did not accept. Nothing can then be committed, so nobody here need wait. */
void outcomeDecline(outcome *of);

#endif
