#include "baseprofiler.h"

#include <stdlib.h>

#include "handlepairs.h"
#include "host.h"
#include "log.h"
#include "profiler.h"

/* The context that NCCL has for a rank. It is never freed, and the next communicator may take it over. */
typedef struct contextPair {
  struct contextPair *next;
  bool isTaken, hasBase;
  void *ours, *bases;
} contextPair;

static contextPair *contexts;

/* These are set by the first init. Version 4 differs from 5 only in its init and its events. */
static const abiProfilerV5 *base;
static int baseAbi;
static int *ncclMask;
/* The base may keep the address of its mask, and change that at any time. */
static int baseMask, passedMask;

enum {
  childrenOfOps = abiEventProxyOp | abiEventProxyStep | abiEventKernelCh | abiEventNetPlugin,
  childrenOfGroups = abiEventColl | abiEventP2p | childrenOfOps,
  apiEvents = abiEventGroupApi | abiEventCollApi | abiEventP2pApi | abiEventKernelLaunch,
};

/* Returns the bits of a mask for which NCCL reports an event: its own, and those of its descendants. */
static int causesOf(uint64_t type) {
  switch (type) {
  case abiEventGroupApi: return apiEvents | abiEventGroup | childrenOfGroups;
  case abiEventCollApi: return abiEventCollApi | abiEventColl | childrenOfOps;
  case abiEventP2pApi: return abiEventP2pApi | abiEventP2p | childrenOfOps;
  case abiEventGroup: return abiEventGroup | childrenOfGroups;
  case abiEventColl:
  case abiEventP2p: return type | childrenOfOps;
  case abiEventProxyOp: return abiEventProxyOp | abiEventProxyStep | abiEventNetPlugin;
  case abiEventProxyStep: return abiEventProxyStep | abiEventNetPlugin;
  default: return type;
  }
}

static void findBase(int *mask, abiLogger logger) {
  baseProfilerRequest request = {0};
  hostRunInGo(goFindBaseProfiler, &request);
  if (request.warning) {
    callerLibrary caller = callerIdentify(logger);
    logWarning(&caller, request.warning);
    free(request.warning);
  }
  STORE(ncclMask, mask);
  STORE(baseAbi, request.abi);
  __atomic_store_n(&base, request.profiler, __ATOMIC_RELEASE);
}

static const abiProfilerV5 *loadBase(void) { return __atomic_load_n(&base, __ATOMIC_ACQUIRE); }

static contextPair *takeContext(void) {
  for (contextPair *old = __atomic_load_n(&contexts, __ATOMIC_ACQUIRE); old; old = old->next) {
    if (!__atomic_exchange_n(&old->isTaken, true, __ATOMIC_ACQUIRE)) return old;
  }
  contextPair *added = calloc(1, sizeof *added);
  if (!added) return NULL;
  added->isTaken = true;
  added->next = LOAD(contexts);
  while (!__atomic_compare_exchange_n(&contexts, &added->next, added, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {}
  return added;
}

/* The network's thread can work for another process (PXN), and then has that process's context. The base expects such
 * an address, and we must not follow it. */
static contextPair splitContext(void *context) {
  for (contextPair *known = __atomic_load_n(&contexts, __ATOMIC_ACQUIRE); known; known = known->next) {
    if (known == context) return (contextPair){.hasBase = known->hasBase, .ours = known->ours, .bases = known->bases};
  }
  return (contextPair){.hasBase = context != NULL, .bases = context};
}

int bothProfilersInit(void **context, uint64_t commId, int *mask, const char *commName, int nodes, int ranks, int rank,
                      abiLogger logger) {
  if (!context || !mask) return abiInvalidArgument;
  *context = NULL; /* NCCL sends it events even if init fails */
  if (hostIsForkedChild()) return abiInvalidUsage;
  findBase(mask, logger);
  communicatorIdentity identity = {.hasId = true, .id = commId, .nodes = nodes, .ranks = ranks};
  if (!loadBase()) return profilerInit(context, mask, 0, identity, rank, logger);

  contextPair *pair = takeContext();
  if (!pair) return abiSystemError;
  pair->bases = NULL;
  const abiProfilerV4 *older = (const abiProfilerV4 *)loadBase();
  int result = LOAD(baseAbi) == 4 ? older->init(&pair->bases, &baseMask, commName, commId, nodes, ranks, rank, logger)
                                  : loadBase()->init(&pair->bases, commId, &baseMask, commName, nodes, ranks, rank,
                                                     logger);
  pair->hasBase = result == abiSuccess;
  STORE(passedMask, LOAD(baseMask));

  /* Groups are where a change of the base's mask is noticed. Either profiler goes on if the other has failed. */
  profilerInit(&pair->ours, mask, LOAD(passedMask) | abiEventGroupApi, identity, rank, logger);
  *context = pair;
  return abiSuccess;
}

int bothProfilersFinalize(void *context) {
  if (!loadBase() || !context) return profilerFinalize(context);
  contextPair *pair = context;
  int result = pair->hasBase && pair->bases ? loadBase()->finalize(pair->bases) : abiSuccess;
  profilerFinalize(pair->ours);
  pair->hasBase = false;
  pair->ours = NULL;
  __atomic_store_n(&pair->isTaken, false, __ATOMIC_RELEASE);
  return result;
}

/* Touches only the bits that the base has changed, as an operator may have set others. */
static void passMaskOn(void) {
  int wanted = LOAD(baseMask), before = LOAD(passedMask);
  if (wanted == before) return;
  STORE(passedMask, wanted);
  __atomic_fetch_or(LOAD(ncclMask), wanted, __ATOMIC_RELAXED);
  __atomic_fetch_and(LOAD(ncclMask), ~(before & ~wanted & ~profilerEvents() & ~abiEventGroupApi), __ATOMIC_RELAXED);
}

static void *startForBase(void *context, abiEvent event) {
  bool isOlder = LOAD(baseAbi) == 4;
  if (!(LOAD(baseMask) & causesOf(event.type)) || (isOlder && event.type > abiEventNetPlugin)) return NULL;
  if (isOlder && event.type == abiEventColl) event.parent = event.coll.legacyGroup;
  if (isOlder && event.type == abiEventP2p) event.parent = event.p2p.legacyGroup;
  void *handle = NULL;
  loadBase()->startEvent(context, &handle, &event);
  return handle;
}

int bothProfilersStartEvent(void *context, void **handle, abiEvent *event) {
  if (!loadBase() || !handle || !event) return eventStart(context, handle, event);
  if (event->type == abiEventGroupApi) passMaskOn();
  contextPair contextOf = splitContext(context);
  handlePair parent = handlePairSplit(event->parent), started = {NULL, NULL};
  abiEvent own = *event;

  own.parent = parent.bases;
  if (contextOf.hasBase) started.bases = startForBase(contextOf.bases, own);
  /* Ours comes last, so that a kernel's time does not include the base's work. */
  own.parent = parent.ours;
  if (event->type & profilerEvents()) eventStart(contextOf.ours, &started.ours, &own);

  bool isCaptured = (event->type == abiEventCollApi && event->collApi.isCaptured) ||
                    (event->type == abiEventP2pApi && event->p2pApi.isCaptured);
  *handle = handlePairJoin(started, isCaptured);
  return abiSuccess;
}

int bothProfilersStopEvent(void *handle) {
  if (!loadBase()) return eventStop(handle);
  handlePair pair = handlePairSplit(handle);
  eventStop(pair.ours);
  return pair.bases ? loadBase()->stopEvent(pair.bases) : abiSuccess;
}

int bothProfilersRecordState(void *handle, int state, abiEventState *details) {
  if (!loadBase()) return eventRecordState(handle, state, details);
  handlePair pair = handlePairSplit(handle);
  eventRecordState(pair.ours, state, details);
  return pair.bases ? loadBase()->recordEventState(pair.bases, state, details) : abiSuccess;
}
