/* One rank's profiler of one communicator. It is the context that NCCL passes with each event. */
#ifndef PROFILER_H
#define PROFILER_H

#include <pthread.h>

#include "caller.h"
#include "identity.h"
#include "switching/launches.h"

typedef struct profiler {
  commTrace *trace; /* or NULL */
  launchState launches;

  communicatorIdentity identity;
  char *failure; /* why it has no trace, or NULL */
  const int *mask; /* NCCL's, which an operator can change */
  int wantedEvents;

  /* profiler.c keeps these under its lock. */
  pthread_t initThread;
  int holders; /* NCCL, and the tuner's communicator */
  struct profiler *nextUnclaimed;
} profiler;

/* Go reads the profiler's identity, and gives it a trace or says why it cannot. */
typedef struct {
  profiler *prof;
  int rank;
  callerLibrary caller;
  char gpu[256]; /* its name, or empty */
  bool isWanted; /* whether the process records at all */
  bool hasOwnClock;
  char *warning; /* or NULL; C frees it */
} profilerRequest;

int goProfilerInit(void *request);

/* Stores a profiler in *context, or NULL if the process records nothing. It sets NCCL's mask to its own events and
 * some others. Returns an NCCL result. */
int profilerInit(void **context, int *mask, int otherEvents, communicatorIdentity identity, int rank, abiLogger logger);

/* Returns the mask of the events that this process's profilers want. */
int profilerEvents(void);
abiFinalize profilerFinalize;

/* Returns the profiler of the rank whose tuner is starting on this thread, or NULL. The caller releases it. */
profiler *profilerClaim(uint64_t commId);

/* Tells a profiler that its tuner has started. */
void profilerJoin(profiler *prof, bool isSteered);

static inline bool profilerHasOurMask(const profiler *prof) {
  return (LOAD(*prof->mask) & prof->wantedEvents) == prof->wantedEvents;
}

/* Takes NULL too. */
void profilerRelease(profiler *prof);

/* events.c. These never fail or enter Go. Only a timed launch calls the driver, or allocates. Only a call at the
 * barrier of a switch whose outcome is still unknown waits. */
abiStartEvent eventStart;
abiStopEvent eventStop;
abiRecordEventState eventRecordState;

#endif
