#include "nccl.h"

#include <dlfcn.h>
#include <err.h>
#include <float.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "profiler.h"
#include "referee.h"
#include "truth.h"
#include "variant.h"

enum { mostCallsPerGroup = 2, mostCallsPerGraph = 32 };

/* NCCL connects an algorithm when a communicator first uses it. */
enum { connectMicros = 200 * 1000 };

static int ownRank;
static loadedTuner tuner;
static double shareAdded;

static struct {
  int count;
  decidedCall calls[mostCallsPerGraph];
} graph;

/* The plugin looks for this beside the logger. */
int ncclGetVersion(int *version) {
  *version = variant.release;
  return abiSuccess;
}

static void logWarnings(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)subsystems, (void)file, (void)line;
  if (level != abiLogWarn) return;
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "[%d] NCCL WARN %s\n", ownRank, text);
}

void ncclStart(int rank) {
  ownRank = rank;
  bool hasProfiler = variant.release >= 22800;
  if (!variant.noDriver && !dlopen("libcuda.so.1", RTLD_NOW)) errx(2, "%s", dlerror());
  const char *profilerPath = getenv("NCCL_PROFILER_PLUGIN");
  if (profilerPath && hasProfiler) profilerLoad(profilerPath);
  const char *tunerPath = getenv("NCCL_TUNER_PLUGIN");
  if (tunerPath) tunerOpen(&tuner, tunerPath, hasProfiler ? 5 : 4); /* without it, NCCL runs untuned */
  gpuStart(rank);
}

void ncclInit(communicator *comm, uint64_t commId) {
  profilerInit(comm, commId, logWarnings);
  if (!tuner.symbol) return;
  tuner.commId = commId;
  int result = tunerInit(&tuner, &comm->tunerContext, 1, comm->ranks, logWarnings);
  if (result != abiSuccess) errx(3, "rank %d: the tuner's init failed with %d", ownRank, result);
}

void ncclDestroy(communicator *comm) {
  gpuSynchronize();
  profilerFinalize(comm);
  if (tuner.symbol) tunerFinalize(&tuner, comm->tunerContext);
}

/* Returns the channels that the tuner asks for, or 0. A capture registers its buffers. */
static int askTuner(const communicator *comm, const jobCall *call, int pipeOps, float costs[numCells]) {
  int channels = 0;
  if (!tuner.symbol) return channels;
  int result = tunerAsk(&tuner, comm->tunerContext, call->collective, call->bytes, pipeOps, costs, abiNumAlgorithms,
                        abiNumProtocols, gpuStream.isCapturing, &channels);
  if (result != abiSuccess) errx(3, "rank %d: the tuner failed a call with %d", ownRank, result);
  return channels;
}

static callChoice decide(const communicator *comm, const jobCall *call) {
  callChoice own = ownChoice(call);
  float offered[numCells], costs[numCells];
  offerRingAndTree(offered, call->collective);
  if (comm->role == dataRole) offered[treeLL128] = offered[ringLL128] = -1; /* these pairs have no NVLink */
  if (variant.optInCell != none && offered[variant.optInCell] >= 0) offered[variant.optInCell] = FLT_MAX / 2;
  offered[own.cell] = 1;
  memcpy(costs, offered, sizeof costs);

  callChoice answer = {own.cell, askTuner(comm, call, 1, costs)};
  for (int cell = 0; cell < numCells; cell++) {
    if (costs[cell] >= 0 && costs[cell] < costs[answer.cell]) answer.cell = cell;
  }
  refereeCheckAnswer(call, offered, answer);
  if (answer.cell == variant.fatalCell) raise(SIGKILL);
  if (answer.channels == 0 || answer.channels > own.channels) answer.channels = own.channels;
  return answer;
}

static void connectIfNew(const decidedCall *decided) {
  bool *connected = &decided->comm->connected[decided->choice.cell / abiNumProtocols];
  if (!*connected) gpuIdle(connectMicros);
  *connected = true;
}

/* Returns the time of the computing that follows the kernel. */
static double place(gpuKernel *kernel) {
  const decidedCall *decided = &kernel->decided;
  callTiming timing = timingOf(&decided->call, decided->choice);
  shareAdded += addedShare(&decided->call, decided->choice);
  /* The others wait in their kernels while a slow rank still computes. */
  double late = variant.slowRank == none ? 0 : 400, wait = ownRank == variant.slowRank ? 0 : late;
  gpuPlace(kernel, timing.kernelMicros + wait);
  return timing.slotMicros - timing.kernelMicros + late - wait;
}

static void captureGroup(communicator *comm, void *group, const gpuKernel *kernels, int count) {
  profilerStop(profilerStartLaunch(comm, group, &gpuStream));
  for (int i = count - 1; i >= 0; i--) graph.calls[graph.count++] = kernels[i].decided;
}

static void runGroup(communicator *comm, void *group, gpuKernel *kernels, int count) {
  for (int i = 0; i < count; i++) connectIfNew(&kernels[i].decided);
  double computeMicros = 0;
  bool isReported = ownRank != variant.uncountedRank && profilerReportsLaunchOf(kernels[0].decided.call.collective);
  void *launch = isReported ? profilerStartLaunch(comm, group, &gpuStream) : NULL;
  for (int i = count - 1; i >= 0; i--) computeMicros += place(&kernels[i]);
  profilerStop(launch);
  for (int i = count - 1; i >= 0; i--) {
    kernels[i].event = profilerStartCollective(&kernels[i].decided);
    profilerStop(kernels[i].event);
    gpuRun(kernels[i]);
  }
  gpuIdle(computeMicros);
}

void ncclLaunch(communicator *comm, const jobCall *calls, int count) {
  gpuKernel kernels[mostCallsPerGroup];
  void *firstGroup = profilerStartGroup(comm), *group = firstGroup;
  for (int i = 0; i < count; i++) {
    /* The end of an inner group ends NCCL's event, and the next call begins another. */
    if (i > 0 && ownRank == variant.nestingRank) {
      profilerStop(group);
      group = profilerStartGroup(comm);
    }
    kernels[i] = (gpuKernel){.decided = {.comm = comm, .call = calls[i]}};
    kernels[i].decided.apiEvent = profilerReportCall(comm, group, &calls[i], gpuStream.isCapturing);
  }
  /* NCCL takes the smallest first. */
  for (int i = count - 1; i >= 0; i--) kernels[i].decided.choice = decide(comm, &calls[i]);
  for (int i = 0; i < count; i++) refereeNote(ownRank, &kernels[i].decided);

  if (gpuStream.isCapturing) {
    captureGroup(comm, firstGroup, kernels, count);
  } else {
    runGroup(comm, firstGroup, kernels, count);
  }
  profilerStop(group);
}

void ncclBroadcastAndSend(communicator *comm, const jobCall *call) {
  void *group = profilerStartGroup(comm);
  gpuKernel kernel = {.decided = {.comm = comm, .call = *call}};
  kernel.decided.apiEvent = profilerReportCall(comm, group, call, false);
  bool sends = comm->rank < 2;
  if (sends) profilerReportTransferCall(comm, group, comm->rank == 0 ? "Send" : "Recv");
  kernel.decided.choice = decide(comm, call);
  refereeNote(ownRank, &kernel.decided);
  if (sends && !profilerReportsLaunchOf(broadcast)) profilerStop(profilerStartLaunch(comm, group, &gpuStream));
  runGroup(comm, group, &kernel, 1);
  profilerStop(group);
}

void ncclEstimate(communicator *comm, const jobCall *call) {
  void *group = profilerStartGroup(comm);
  profilerReportCall(comm, group, call, false);
  decide(comm, call);
  profilerStop(group);
}

void ncclProbe(communicator *comm, const jobCall *call) {
  float costs[numCells];
  for (int cell = 0; cell < numCells; cell++) costs[cell] = -1;
  askTuner(comm, call, 0, costs);
}

void ncclTransfer(communicator *comm, const char *direction, double micros) {
  void *group = profilerStartGroup(comm);
  void *apiEvent = profilerReportTransferCall(comm, group, direction);
  gpuKernel kernel = {.decided = {.comm = comm, .choice = {none, 1}}};
  void *launch = profilerStartLaunch(comm, group, &gpuStream);
  gpuPlace(&kernel, micros / 2);
  profilerStop(launch);
  kernel.event = profilerStartTransfer(comm, apiEvent);
  profilerStop(kernel.event);
  profilerStop(group);
  gpuRun(kernel);
  gpuIdle(micros / 2);
}

void ncclCapture(bool capturing) { gpuStream.isCapturing = capturing; }

void ncclReplay(void) {
  for (int i = 0; i < graph.count; i++) {
    gpuKernel kernel = {.decided = graph.calls[i], .replayed = true};
    connectIfNew(&kernel.decided);
    double computeMicros = place(&kernel);
    gpuRun(kernel);
    gpuIdle(computeMicros);
  }
}

double ncclTakeAddedShare(void) {
  double share = shareAdded;
  shareAdded = 0;
  return share;
}
