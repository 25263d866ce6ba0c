/* A profiler's start and end, and how the tuner of the same rank finds it.
 *
 * The tuner is not told its rank, and a process can hold several ranks of a communicator. But NCCL starts a rank's
 * profiler and then its tuner on one thread, so the thread and the commId together name the rank. */
#include <stdlib.h>

#include "host.h"
#include "log.h"
#include "profiler.h"
#include "recorder.h"

/* NCCL's own times slow a graph down, and give work to its proxy thread, so they are asked for only if need be. */
enum {
  ownClockEvents = abiEventGroupApi | abiEventCollApi | abiEventP2pApi | abiEventKernelLaunch | abiEventColl,
  ncclClockEvents = ownClockEvents | abiEventP2p | abiEventKernelCh,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static profiler *newestUnclaimed;

/* NCCL has one mask for the process, and reports stale times after a change. So once set, it stays. */
static int wantedEvents;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

/* A child has only the thread that forked. If another thread held the lock then, the child could never take it. */
__attribute__((constructor)) static void holdLockAcrossFork(void) { pthread_atfork(lock, unlock, unlock); }

/* The caller holds the lock. */
static void removeFromUnclaimed(const profiler *prof) {
  profiler **link = &newestUnclaimed;
  while (*link && *link != prof) link = &(*link)->nextUnclaimed;
  if (*link) *link = prof->nextUnclaimed;
}

int profilerEvents(void) { return LOAD(wantedEvents); }

int profilerInit(void **context, int *mask, int otherEvents, communicatorIdentity identity, int rank,
                 abiLogger logger) {
  profiler *prof = calloc(1, sizeof *prof);
  if (!prof) return abiSystemError;
  prof->identity = identity;
  prof->initThread = pthread_self();
  prof->holders = 1;

  profilerRequest request = {.prof = prof, .rank = rank, .caller = callerIdentify(logger)};
  cudaDeviceName(request.gpu, sizeof request.gpu);
  int result = hostRunInGo(goProfilerInit, &request);
  if (request.warning) {
    logWarning(&request.caller, request.warning);
    free(request.warning);
  }
  bool isKept = result == abiSuccess && request.isWanted;

  lock();
  if (isKept) {
    STORE(wantedEvents, request.hasOwnClock ? ownClockEvents : ncclClockEvents);
    prof->mask = mask;
    prof->wantedEvents = wantedEvents;
    prof->nextUnclaimed = newestUnclaimed;
    newestUnclaimed = prof;
    *context = prof;
  }
  STORE(*mask, wantedEvents | otherEvents);
  unlock();
  if (!isKept) profilerRelease(prof);
  return result;
}

int profilerFinalize(void *context) {
  profiler *prof = context;
  if (prof && prof->trace) launchesCloseGroup(&prof->launches, prof->trace);
  profilerRelease(prof);
  return abiSuccess;
}

profiler *profilerClaim(uint64_t commId) {
  lock();
  profiler *prof = newestUnclaimed;
  while (prof && !(prof->identity.id == commId && pthread_equal(prof->initThread, pthread_self()))) {
    prof = prof->nextUnclaimed;
  }
  if (prof) {
    removeFromUnclaimed(prof);
    prof->holders++;
  }
  unlock();
  return prof;
}

void profilerJoin(profiler *prof, bool isSteered) {
  prof->launches.isSteered = isSteered;
  if (!prof->trace) return;
  STORE(prof->trace->hasTuner, true);
  recorderHurry();
}

void profilerRelease(profiler *prof) {
  if (!prof) return;
  lock();
  removeFromUnclaimed(prof);
  int holders = --prof->holders;
  unlock();
  if (holders > 0) return;
  /* A forked child has none of the recorder's threads, and the files are its parent's. */
  if (prof->trace && !hostIsForkedChild()) recorderRemove(prof->trace);
  free(prof->failure);
  free(prof);
}
