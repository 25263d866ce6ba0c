/* One rank's side of an NCCL communicator. It is the context that NCCL passes to each of the tuner's functions. */
#ifndef COMMUNICATOR_H
#define COMMUNICATOR_H

#include "caller.h"
#include "costtable.h"
#include "counters.h"

/* What NCCL's init says about a communicator. It is the same on all ranks, and does not include the rank. */
typedef struct {
  bool hasId; /* ABI v3 and v4 give no id */
  uint64_t id;
  size_t nodes, ranks;
} communicatorIdentity;

/* The rest of what NCCL's init gives. */
typedef struct {
  int abi; /* the version that NCCL speaks */
  abiLogger logger;
  void *domains, *constants; /* NULL before v5; only a base tuner uses them */
} initArguments;

/* What a collective's call may need to say about a rule. All communicators of a policy share one array of these. */
typedef struct {
  const char *cell; /* its name */
  uint32_t line;
  uint8_t warned, confirmed; /* each is set once, atomically */
} ruleNote;

typedef struct communicator {
  /* What decides a call. The table comes first, which spares each call an addition. */
  costtable table;
  abiGetCollInfoV4 *detour; /* NULL if a call needs only the lookup; see decideChoosePath */

  struct baseTuner *base;   /* NULL unless another tuner stands behind ours */
  struct profiler *prof;    /* this rank's, or NULL if NCCL has no profiler of ours */
  const struct trial *plan; /* the one that it began with, or NULL; if there is one, prof has a trace */

  /* What observes a call. */
  statsCounters *stats; /* NULL unless calls are counted */
  size_t statsBytes;
  bool surveys;       /* whether the stats get each call's cells */
  bool confirm;       /* whether to print records */
  const char *source; /* where the rules came from */
  ruleNote *notes;    /* by the index of the rule's choice */
  uint32_t numRules, maxWarnings;
  callerLibrary caller;

  communicatorIdentity identity;
} communicator;

/* Makes a communicator, and stores it in *context. Returns an NCCL result.
 * The communicator owns its stats and its base, and shares its profiler. All else that it points to lasts as long as
 * the process. */
int communicatorInit(void **context, communicatorIdentity identity, const initArguments *arguments);

/* Takes NULL too, which is the context of a failed init. Returns the base tuner's result, if there is one. */
abiFinalize communicatorFinalize;

#endif
