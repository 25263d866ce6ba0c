#include "observers.h"

#include <float.h>
#include <limits.h>
#include <stdio.h>

#include "log.h"
#include "profiler/profiler.h"
#include "sweeprecords.h"

static bool isSet(const uint8_t *flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }

/* Sets a flag, and returns true in the one thread that was the first to do so. */
static bool setFirst(uint8_t *flag) { return !isSet(flag) && !__atomic_exchange_n(flag, 1, __ATOMIC_RELAXED); }

/* The choices after the rules' are the fallback's. */
static bool isRule(const communicator *comm, uint32_t choice) { return choice < comm->numRules; }

/* noinline keeps the large buffer off the stack of the calls that have nothing to say. */
static __attribute__((noinline)) void warnNotOffered(const communicator *comm, const ruleNote *note,
                                                     const costtableCall *call) {
  static uint32_t warningsInProcess;
  uint32_t earlier = __atomic_fetch_add(&warningsInProcess, 1, __ATOMIC_RELAXED);
  if (earlier < comm->maxWarnings) {
    char text[PATH_MAX + 256]; /* the source is a path that could be opened, and the rest is under 200 bytes */
    bool withholdsRing = costtableWithholdsRing(&comm->table, call);
    snprintf(text, sizeof text,
             "%s:%u: NCCL does not offer %s for a call of %zu bytes%s, "
             "so the next matching rule or the fallback applies",
             comm->source, note->line, note->cell, call->bytes,
             withholdsRing ? " (it keeps fp8 reductions off Ring)" : "");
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
  warnNotOffered(comm, note, call);
  if (comm->confirm) recordPassedOver(note->line);
}

/* Returns a bit for each cell that a rule can have, and that costs at least so much. */
static uint32_t cellsFrom(float leastCost, const communicator *comm, const costtableCall *call) {
  static_assert(abiNumCells <= sizeof(uint32_t) * CHAR_BIT, "a mask needs a bit for each cell");
  uint32_t cells = 0;
  for (int cell = 0; cell < call->algorithms * call->protocols && cell < abiNumCells; cell++) {
    if (call->costs[cell] >= leastCost) cells |= 1u << cell;
  }
  return costtableWithholdsRing(&comm->table, call) ? cells & ~costtableRingCells : cells;
}

static uint32_t offeredCells(const communicator *comm, const costtableCall *call) { return cellsFrom(0, comm, call); }

/* NCCL gives half of FLT_MAX to a cell that should run only if the user asks for it. */
static uint32_t optInCells(const communicator *comm, const costtableCall *call) {
  return cellsFrom(FLT_MAX / 4, comm, call);
}

void observeFirstUse(communicator *comm, const costtableCall *call, uint32_t choice) {
  if (!isRule(comm, choice) || isProbe(call)) return;
  ruleNote *note = &comm->notes[choice];
  if (!setFirst(&note->confirmed)) return;
  /* Under a base tuner, the cell that NCCL rates best need not be the one that runs by default. */
  ptrdiff_t cheapest = comm->base ? -1 : costtableCheapest(call, -1, -1);
  recordApplied(note->line, offeredCells(comm, call), optInCells(comm, call), cheapest);
}

void observeCells(communicator *comm, const costtableCall *call, costtableAnswer answer) {
  if (isProbe(call)) return;
  statsCells *cells = &comm->stats->cells[call->collective][statsBucketOf(call->bytes)];
  cells->offered |= offeredCells(comm, call);
  cells->optIn |= optInCells(comm, call);
  /* What a base tuner will choose is not known here. */
  ptrdiff_t chosen = answer.cell >= 0 || comm->base ? answer.cell : costtableCheapest(call, -1, -1);
  if (chosen >= 0 && chosen < abiNumCells) cells->chosen |= 1u << chosen;
}

void observeAsk(communicator *comm, const costtableCall *call, choiceLabel label) {
  traceTraits traits = {.fields = {.kind = traceKindAsk,
                                   .collective = call->collective,
                                   .switchNumber = launchesSwitchNumber(&comm->prof->launches),
                                   .classIndex = label.classIndex,
                                   .candidate = label.candidate}};
  uint32_t worthTrying = offeredCells(comm, call) & ~optInCells(comm, call);
  commTraceAddAsk(comm->prof->trace, comm->prof->launches.group.number, call->bytes, traits, worthTrying);
}
