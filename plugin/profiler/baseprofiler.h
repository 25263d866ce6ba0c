/* NCCL takes one profiler. The one that it would have loaded runs behind ours, and gets the events that it would have
 * got alone. These functions are the profiler that NCCL sees. Without a base, they only pass each call on. */
#ifndef BASEPROFILER_H
#define BASEPROFILER_H

#include "caller.h"
#include "nccl_profiler_abi.h"

/* Go finds the base, once for a process. */
typedef struct {
  const void *profiler; /* its struct, or NULL if there is none */
  int abi;              /* that struct's version */
  char *warning;        /* or NULL; C frees it */
} baseProfilerRequest;

int goFindBaseProfiler(void *request);

abiProfilerInit bothProfilersInit;
abiStartEvent bothProfilersStartEvent;
abiStopEvent bothProfilersStopEvent;
abiRecordEventState bothProfilersRecordState;
abiFinalize bothProfilersFinalize;

#endif
