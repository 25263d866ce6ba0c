/* A site's profiler, which exports the version ABI of NCCL's interface. It appends a line for each call to the file
 * profiler.log. Its contexts and handles are small numbers, from 1.
 *
 *   FAKE_PROFILER_MASK        the events that it asks for
 *   FAKE_PROFILER_LATER_MASK  those that it asks for once an event has stopped
 *   FAKE_PROFILER_FAILS       makes its init fail */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "nccl_profiler_abi.h"

static int logFile, *ownMask;
static uintptr_t contexts, handles;

static void *next(uintptr_t *count) { return (void *)__atomic_add_fetch(count, 1, __ATOMIC_RELAXED); }

static int init(void **context, uint64_t commId, int *mask, const char *commName, int nodes, int ranks, int rank,
                abiLogger logger) {
  (void)commName, (void)commId, (void)logger;
  if (getenv("FAKE_PROFILER_FAILS")) return abiSystemError;
  if (!logFile) logFile = open("profiler.log", O_WRONLY | O_CREAT | O_APPEND, 0666);
  *context = next(&contexts);
  *mask = atoi(getenv("FAKE_PROFILER_MASK"));
  ownMask = mask;
  dprintf(logFile, "init: rank %d of %d on %d nodes\n", rank, ranks, nodes);
  return abiSuccess;
}

static int start(void *context, void **handle, abiEvent *event) {
  *handle = next(&handles);
  dprintf(logFile, "start %zx: type %x, context %zx, parent %zx\n", (uintptr_t)*handle, (int)event->type,
          (uintptr_t)context, (uintptr_t)event->parent);
  return abiSuccess;
}

static int stop(void *handle) {
  dprintf(logFile, "stop %zx\n", (uintptr_t)handle);
  if (getenv("FAKE_PROFILER_LATER_MASK")) *ownMask = atoi(getenv("FAKE_PROFILER_LATER_MASK"));
  return abiSuccess;
}

static int recordState(void *handle, int state, abiEventState *details) {
  dprintf(logFile, "state %zx: %d at %d\n", (uintptr_t)handle, state, (int)details->gpuNanos);
  return abiSuccess;
}

static int finalize(void *context) {
  dprintf(logFile, "finalize %zx\n", (uintptr_t)context);
  return abiSuccess;
}

#define SYMBOL(version) JOINED(ncclProfiler_v, version)
#define JOINED(a, b) a##b

#if ABI == 4
static int initV4(void **context, int *mask, const char *commName, uint64_t commId, int nodes, int ranks, int rank,
                  abiLogger logger) {
  return init(context, commId, mask, commName, nodes, ranks, rank, logger);
}
const abiProfilerV4 ncclProfiler_v4 = {"site", initV4, start, stop, recordState, finalize};
#else
const abiProfilerV5 SYMBOL(ABI) = {"site", init, start, stop, recordState, finalize};
#endif
