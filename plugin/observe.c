/* The lookup's hooks: warnings, counts and confirmations. None of them changes a decision. */
#include <stdio.h>

#include "plugin.h"
#include "shortcut.h"

static bool isFirst(uint8_t *flag) {
  return !__atomic_load_n(flag, __ATOMIC_RELAXED) && !__atomic_exchange_n(flag, 1, __ATOMIC_RELAXED);
}

/* NCCL also probes the tuner, with no operations or no cells, outside any collective. */
static inline bool isProbe(const costtableCall *call) {
  if (call->pipeOps == 0) return true;
  for (int cell = 0; cell < call->algorithms * call->protocols; cell++) {
    if (call->costs[cell] >= 0) return false;
  }
  return true;
}

static void warnNotOffered(const tuner *self, const ruleNote *note, size_t bytes) {
  static uint32_t given;
  uint32_t earlier = __atomic_fetch_add(&given, 1, __ATOMIC_RELAXED);
  char text[1024] = "further warnings about cells that NCCL does not offer are left out";
  if (earlier < self->maxWarnings) {
    snprintf(text, sizeof text, "%s:%u: NCCL does not offer %s for a call of %zu bytes, so the next matching rule or the fallback applies",
             self->source, note->line, note->cell, bytes);
  }
  if (earlier <= self->maxWarnings) logWarnings(self->logger, text, true);
  if (self->confirm) logConfirmation("\"event\":\"passed-over\",\"line\":%u", note->line);
}

static void passedOver(costtableClient *client, const costtableCall *call, uint32_t choice) {
  tuner *self = (tuner *)client;
  bool unwarned = choice < self->numRules && !__atomic_load_n(&self->notes[choice].warned, __ATOMIC_RELAXED);
  if ((!unwarned && !self->stats) || isProbe(call)) return;
  if (self->stats) statsCountPassedOver(self->stats, choice);
  if (unwarned && isFirst(&self->notes[choice].warned)) warnNotOffered(self, &self->notes[choice], call->bytes);
}

static inline void count(costtableClient *client, const costtableCall *call, uint32_t choice, ptrdiff_t cell) {
  if (unlikely(call->pipeOps == 0) || (cell < 0 && isProbe(call))) return;
  bool differed = cell >= 0 && statsHasCheaper(call->costs, call->algorithms * call->protocols, call->costs[cell]);
  statsCountCall(((tuner *)client)->stats, call->collective, call->bytes, choice, differed);
}

static __attribute__((flatten)) int applyAndCount(void *context, int collective, size_t bytes, int pipeOps, float *costs,
                                                  int algorithms, int protocols, int regBuff, int *channels) {
  if (answerFromBucket(context, count, collective, bytes, pipeOps, costs, regBuff, channels)) return abiSuccess;
  return costtableSearch(context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}

static void confirm(costtableClient *client, const costtableCall *call, uint32_t choice, ptrdiff_t cell) {
  tuner *self = (tuner *)client;
  if (self->stats) count(client, call, choice, cell);
  if (choice >= self->numRules || isProbe(call) || !isFirst(&self->notes[choice].confirmed)) return;
  unsigned offered = 0;
  for (int i = 0; i < call->algorithms * call->protocols && i < abiNumAlgorithms * abiNumProtocols; i++) {
    offered |= (unsigned)(call->costs[i] >= 0) << i;
  }
  logConfirmation("\"event\":\"applied\",\"line\":%u,\"offered\":%u,\"cheapest\":%td", self->notes[choice].line, offered, costtableCheapest(call, -1, -1));
}

void observeCalls(tuner *self) {
  self->client.passedOver = passedOver;
  if (self->confirm || self->stats) {
    self->client.decided = self->confirm ? confirm : count;
    self->client.observedApply = self->confirm ? costtableSearch : applyAndCount;
  }
}
