#include "library.h"

#include <dlfcn.h>
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "fakes/cuda.h"
#include "profiler.h"

enum { nvlsSimple = 4 * abiNumProtocols + 2, patSimple = 6 * abiNumProtocols + 2 };

/* No real job launches as fast as this one, so it lets the profiler catch up after so many calls. */
enum { callsAtATime = 4096, mostPauses = 2000, pauseMicros = 1000 };

static loadedTuner tuner;
static communicator comms[mostComms];
static fakeStream streams[mostComms];
static const fakeDriverState *driver;

static void *group;
static decidedCall pending;

/* The plugin looks for this beside the logger. */
int ncclGetVersion(int *version) {
  *version = profilerPlayedRelease();
  return abiSuccess;
}

static void logWarnings(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)subsystems, (void)file, (void)line;
  if (level != abiLogWarn) return;
  va_list arguments;
  va_start(arguments, format);
  vwarnx(format, arguments);
  va_end(arguments);
}

void libraryStart(int process, uint64_t launchId) {
  void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
  if (!cuda) errx(2, "%s", dlerror());
  driver = dlsym(cuda, "fakeDriver");
  const char *profilerPath = getenv("NCCL_PROFILER_PLUGIN"), *tunerPath = getenv("NCCL_TUNER_PLUGIN");
  if (profilerPath) profilerLoad(profilerPath);
  if (tunerPath && !tunerOpen(&tuner, tunerPath, 5)) errx(2, "%s", dlerror());

  for (int i = 0; i < script.numComms; i++) {
    int nodes = script.comms[i].nodes, ranks = script.comms[i].ranks, stride = script.comms[i].stride;
    comms[i] = (communicator){.nodes = nodes, .ranks = ranks, .rank = process / stride % ranks};
    tuner.commId = launchId + (process / (stride * ranks) * stride + process % stride) * mostComms + i;
    profilerInit(&comms[i], tuner.commId, logWarnings);
    if (tuner.symbol && tunerInit(&tuner, &comms[i].tunerContext, nodes, ranks, logWarnings) != abiSuccess) {
      errx(3, "the tuner's init failed");
    }
  }
}

static callChoice askTuner(const communicator *comm, const jobCall *call) {
  float costs[numCells];
  offerRingAndTree(costs, call->collective);
  bool isSharded = call->collective == allgather || call->collective == reducescatter;
  if (comm->nodes == 1 && (isSharded || call->collective == allreduce)) costs[nvlsSimple] = costs[ringSimple];
  if (comm->nodes > 1 && isSharded) costs[patSimple] = costs[ringSimple];
  costs[ringSimple] = 1;

  callChoice choice = {ringSimple, 0};
  if (tuner.symbol) {
    tunerAsk(&tuner, comm->tunerContext, call->collective, call->bytes, 1, costs, abiNumAlgorithms, abiNumProtocols, 0,
             &choice.channels);
  }
  for (int cell = 0; cell < numCells; cell++) {
    if (costs[cell] >= 0 && costs[cell] < costs[choice.cell]) choice.cell = cell;
  }
  if (choice.channels == 0) choice.channels = commChannels;
  return choice;
}

callChoice libraryDecide(const instruction *call) {
  communicator *comm = &comms[call->comm];
  group = profilerStartGroup(comm);
  pending = (decidedCall){.comm = comm, .call = {.collective = call->collective, .bytes = call->bytes}};
  if (call->collective == transfer) {
    pending.apiEvent = profilerReportTransferCall(comm, group, comm->rank % 2 ? "Recv" : "Send");
    return (callChoice){ringSimple, commChannels};
  }
  pending.apiEvent = profilerReportCall(comm, group, &pending.call, false);
  return pending.choice = askTuner(comm, &pending.call);
}

static void letProfilerCatchUp(uint64_t nanos) {
  static uint64_t calls, earlierNanos;
  static int pauses; /* in a row; a profiler whose trace is full reads no more times */
  if (++calls % callsAtATime != 0 || __atomic_load_n(&driver->events, __ATOMIC_RELAXED) == 0) return;
  while (pauses < mostPauses && __atomic_load_n(&driver->readNanos, __ATOMIC_RELAXED) < earlierNanos) {
    usleep(pauseMicros);
    pauses++;
  }
  if (pauses < mostPauses) pauses = 0;
  earlierNanos = nanos;
}

void libraryLaunch(const instruction *call, double startMicros, double endMicros) {
  fakeStream *stream = &streams[call->comm];
  stream->queuedNanos = 1000 * startMicros;
  void *launch = profilerReportsLaunchOf(call->collective) ? profilerStartLaunch(pending.comm, group, stream) : NULL;
  stream->queuedNanos = 1000 * endMicros;
  profilerStop(launch);
  profilerStop(call->collective == transfer ? profilerStartTransfer(pending.comm, pending.apiEvent)
                                            : profilerStartCollective(&pending));
  profilerStop(group);
  __atomic_store_n(&stream->passedNanos, stream->queuedNanos, __ATOMIC_RELEASE);
  letProfilerCatchUp(1000 * startMicros);
}
