/* One rank's side of an NCCL communicator. It is the context that NCCL passes to each of the tuner's functions. */
#ifndef COMMUNICATOR_H
#define COMMUNICATOR_H

#include "caller.h"
#include "costtable.h"
#include "counters.h"
#include "identity.h"

/* What NCCL's init gives, besides the communicator's identity. */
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
  bool isSteered;           /* a controller may switch its rules; prof then has a trace */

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

/* Go reads the communicator's identity and caller, and fills in its rules and observers. C frees the texts. */
typedef struct {
  communicator *comm;
  int abi; /* the version that NCCL speaks */
  struct {
    const void *tuner; /* its struct, or NULL if there is no base tuner */
    int abi;           /* that struct's version */
    const char *name;  /* for people; it lasts as long as the process */
    int result;        /* of its init, which C runs */
  } base;
  char *warnings;     /* a line each, or NULL */
  char *crashWarning; /* or NULL */
  char *loadedRecord; /* a whole line, or NULL if none is wanted */
  char *failedRecord; /* the same */
  char *summary;      /* on success */
  char *failure;      /* otherwise */
} initRequest;

int goInit(void *request);
int goBaseTunerFailed(void *request);

/* Makes a communicator, and stores it in *context. Returns an NCCL result.
 * The communicator owns its stats and its base, and shares its profiler. All else that it points to lasts as long as
 * the process. */
int communicatorInit(void **context, communicatorIdentity identity, const initArguments *arguments);

/* Takes NULL too, which is the context of a failed init. Returns the base tuner's result, if there is one. */
abiFinalize communicatorFinalize;

#endif
