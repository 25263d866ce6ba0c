#include "observe.h"

#include <limits.h>
#include <stdio.h>

#include "plugin.h"

static bool isSet(const uint8_t *flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }

/* Sets a flag, and returns true in the one thread that was the first to do so. */
static bool setFirst(uint8_t *flag) { return !isSet(flag) && !__atomic_exchange_n(flag, 1, __ATOMIC_RELAXED); }

/* The choices after the rules' are the fallback's. */
static bool isRule(const communicator *comm, uint32_t choice) { return choice < comm->numRules; }

/* noinline keeps the large buffer off the stack of the calls that have nothing to say. */
static __attribute__((noinline)) void warnNotOffered(const communicator *comm, const ruleNote *note, size_t bytes) {
  static uint32_t warningsInProcess;
  uint32_t earlier = __atomic_fetch_add(&warningsInProcess, 1, __ATOMIC_RELAXED);
  if (earlier < comm->maxWarnings) {
    char text[PATH_MAX + 256]; /* the source is a path that could be opened, and the rest is under 200 bytes */
    snprintf(text, sizeof text,
             "%s:%u: NCCL does not offer %s for a call of %zu bytes, so the next matching rule or the fallback applies",
             comm->source, note->line, note->cell, bytes);
    logWarning(&comm->caller, text);
  } else if (earlier == comm->maxWarnings) {
    logWarning(&comm->caller, "further warnings about cells that NCCL does not offer are left out");
  }
}

void observePassedOver(void *listener, const costtableCall *call, uint32_t choice) {
  communicator *comm = listener;
  bool needsWarning = isRule(comm, choice) && !isSet(&comm->notes[choice].warned);
  if (!needsWarning && !comm->stats) return;
  if (isProbe(call)) return;

  if (comm->stats) statsCountPassedOver(comm->stats, choice);
  if (!needsWarning) return;
  ruleNote *note = &comm->notes[choice];
  if (!setFirst(&note->warned)) return;
  warnNotOffered(comm, note, call->bytes);
  if (comm->confirm) recordPassedOver(note->line);
}

/* Returns a bit for each offered cell that a rule can name. */
static uint64_t offeredCells(const costtableCall *call) {
  uint64_t offered = 0;
  static_assert(abiNumCells <= sizeof offered * CHAR_BIT, "a record's mask needs a bit for each cell");
  for (int cell = 0; cell < call->algorithms * call->protocols && cell < abiNumCells; cell++) {
    if (call->costs[cell] >= 0) offered |= UINT64_C(1) << cell;
  }
  return offered;
}

void observeFirstUse(communicator *comm, const costtableCall *call, uint32_t choice) {
  if (!isRule(comm, choice) || isProbe(call)) return;
  ruleNote *note = &comm->notes[choice];
  if (!setFirst(&note->confirmed)) return;
  /* Under a base tuner, the cell that NCCL rates best need not be the one that runs by default. */
  recordApplied(note->line, offeredCells(call), comm->base ? -1 : costtableCheapest(call, -1, -1));
}

/* NCCL keeps large reductions of fp8 off Ring, which would lose their precision, by making it 1024 times as dear. */
static bool shunsRing(const costtableCall *call) {
  const float leastPenalty = 256;
  ptrdiff_t ring = costtableCheapest(call, abiRing, -1), best = costtableCheapest(call, -1, -1);
  return ring >= 0 && call->costs[ring] > leastPenalty * call->costs[best];
}

void observeCells(communicator *comm, const costtableCall *call, costtableAnswer answer) {
  if (isProbe(call)) return;
  statsCells *cells = &comm->stats->cells[call->collective][statsBucketOf(call->bytes)];
  cells->offered |= offeredCells(call);
  if (shunsRing(call)) cells->shunned |= ((1u << abiNumProtocols) - 1) << abiRing * abiNumProtocols;
  /* What a base tuner will choose is not known here. */
  ptrdiff_t chosen = answer.cell >= 0 || comm->base ? answer.cell : costtableCheapest(call, -1, -1);
  if (chosen >= 0 && chosen < abiNumCells) cells->chosen |= 1u << chosen;
}

void observeAsk(communicator *comm, const costtableCall *call, const trialClass *class, int candidate) {
  static_assert(abiNumCells <= sizeof(uint32_t) * CHAR_BIT, "an ask needs a bit for each cell");
  traceTraits traits = {.fields = {.kind = traceKindAsk,
                                   .collective = call->collective,
                                   .switchNumber = launchesSwitchNumber(&comm->prof->launches),
                                   .classIndex = class ? class->index : traceNone,
                                   .candidate = candidate}};
  tracerAddAsk(comm->prof->trace, comm->prof->launches.group.number, call->bytes, traits, offeredCells(call));
}
