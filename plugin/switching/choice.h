/* The answer of a communicator that a controller may switch. */
#ifndef CHOICE_H
#define CHOICE_H

#include "launches.h"

/* What is recorded of a call, as in trace.Ask. */
typedef struct {
  uint8_t classIndex, candidate;
} choiceLabel;

/* Takes a call that is no probe, and its answer under the rules that the rank started with. Replaces that answer as
 * the latest switch says. */
choiceLabel choiceMake(launchState *launches, const costtable *ownRules, const costtableCall *call,
                       costtableAnswer *answer);

#endif
