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
  outcomeKind known;
} outcome;

/* Looks for the outcome once, unless it is known. */
outcomeKind outcomeLook(outcome *of);

/* Tries once to abort the switch, and then looks what really became of it. */
outcomeKind outcomeTryToAbort(outcome *of);

/* Aborts the switch unless it has an outcome, and returns that. It waits for as long as the folder is out of reach. */
outcomeKind outcomeSettle(outcome *of);

/* Is for a process with a rank that did not accept. Nothing can then be committed, so nobody here need wait. */
void outcomeDecline(outcome *of);

#endif
