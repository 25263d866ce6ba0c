/* One rank's profiler of one communicator. It is the context that NCCL passes with each event. */
#ifndef PROFILER_H
#define PROFILER_H

#include <pthread.h>

#include "communicator.h"
#include "launches.h"

typedef struct profiler {
  tracer *trace; /* or NULL */
  launchState launches;

  communicatorIdentity identity;
  char *failure; /* why it has no trace, or NULL */

  /* profiler.c keeps these under its lock. */
  pthread_t initThread;
  int holders; /* NCCL, and the tuner's communicator */
  struct profiler *nextUnclaimed;
} profiler;

/* Stores a profiler in *context, or NULL if the process records nothing. Returns an NCCL result. */
int profilerInit(void **context, int *mask, communicatorIdentity identity, int rank, abiLogger logger);
abiFinalize profilerFinalize;

/* Returns the profiler of the rank whose tuner is starting on this thread, or NULL. The caller releases it. */
profiler *profilerClaim(uint64_t commId);

/* Tells a profiler that its tuner has started, and under which plan. That may be NULL. */
void profilerJoin(profiler *prof, const trial *plan);

/* Takes NULL too. */
void profilerRelease(profiler *prof);

/* events.c. These never fail or enter Go. Only a timed launch calls the driver, or allocates. Only a call at the
 * barrier of a switch whose outcome is still unknown touches a file, or waits. */
abiStartEvent eventStart;
abiStopEvent eventStop;
abiRecordEventState eventRecordState;

#endif
