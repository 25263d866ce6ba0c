/* The observers of a call: counts, warnings and records. None of them changes a decision. */
#ifndef OBSERVERS_H
#define OBSERVERS_H

#include "communicator.h"
#include "search.h"
#include "switching/choice.h"

static_assert((int)statsCollectives == (int)abiNumCollectives, "another collective needs a new format of stats file");

/* Counts and warns of a rule that was passed over. Its listener is the communicator. */
costtablePassedOver observePassedOver;

/* Prints a record if this is the first call that a rule decides. */
void observeFirstUse(communicator *comm, const costtableCall *call, uint32_t choice);

/* Notes in the stats file which cells a call was offered, and which it gets. */
void observeCells(communicator *comm, const costtableCall *call, costtableAnswer answer);

/* Records a call of a communicator that is steered. */
void observeAsk(communicator *comm, const costtableCall *call, choiceLabel label);

/* NCCL also probes the tuner outside any collective. Such a call has no operations, or offers no cell. */
static inline bool isProbe(const costtableCall *call) {
  if (call->pipeOps == 0) return true;
  for (int cell = 0; cell < call->algorithms * call->protocols; cell++) {
    if (call->costs[cell] >= 0) return false;
  }
  return true;
}

/* Counts a call, unless it is a probe. It is inline so that the shortcut can count without a function call. */
ALWAYS_INLINE void observeCount(communicator *comm, const costtableCall *call, costtableAnswer answer) {
  if (unlikely(call->pipeOps == 0)) return;
  bool differed = false;
  if (answer.cell >= 0) {
    /* The chosen cell is offered, so there is no need to look for one with isProbe. */
    differed = costtableOffersBelow(call, call->costs[answer.cell]);
  } else if (isProbe(call)) {
    return;
  }
  /* NCCL does not tell its own count, so any that a rule sets is taken for another. */
  differed |= answer.channels != 0;
  statsCountCall(comm->stats, call->collective, call->bytes, answer.choice, differed, call->regBuff != 0);
}

/* Tells every observer that the communicator has. The costs must still be NCCL's own. */
ALWAYS_INLINE void observeAnswer(communicator *comm, const costtableCall *call, costtableAnswer answer) {
  if (comm->stats) observeCount(comm, call, answer);
  if (unlikely(comm->surveys)) observeCells(comm, call, answer);
  if (unlikely(comm->confirm)) observeFirstUse(comm, call, answer.choice);
}

#endif
