#include "profiler.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "nccl_profiler_abi.h"

enum { transferBytes = 1 << 20 };

/* NCCL reports an event if the mask names it, or one of its descendants. */
enum {
  collectiveMask = abiEventColl | abiEventKernelCh,
  transferMask = abiEventP2p | abiEventKernelCh,
  callMask = abiEventCollApi | collectiveMask,
  transferCallMask = abiEventP2pApi | transferMask,
  groupMask = abiEventGroupApi | abiEventKernelLaunch | callMask | transferCallMask,
};

/* The names in NCCL's events. */
static const char *const functions[] = {"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"};
static const char *const algorithms[] = {"TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"};
static const char *const protocols[] = {"LL", "LL128", "SIMPLE"};

static const abiProfilerV5 *plugin;
static int mask;
static bool groupsBroadcasts, hasNewEnqueuePath;

static long numberIn(const char *name, int base, long otherwise) {
  return getenv(name) ? (long)strtoull(getenv(name), NULL, base) : otherwise;
}

int profilerPlayedRelease(void) { return numberIn("STANDIN_RELEASE", 10, 22809); }

bool profilerReportsLaunchOf(int collective) { return collective != broadcast || !groupsBroadcasts; }

uint64_t profilerSeedOfLaunch(void) {
  return numberIn("NCCL_GOTUNER_FINGERPRINT", 16, 0) ^ numberIn("NCCL_GOTUNER_OWNER", 10, 0) << 8;
}

void profilerStopAllEvents(void) { mask = 0; }

void profilerLoad(const char *path) {
  groupsBroadcasts = profilerPlayedRelease() >= 22900 && numberIn("NCCL_ALLGATHERV_ENABLE", 10, 1);
  hasNewEnqueuePath = numberIn("NCCL_ENQUEUE_REARCH_ENABLE", 10, profilerPlayedRelease() >= 23300);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library) plugin = dlsym(library, "ncclProfiler_v5");
}

void profilerInit(communicator *comm, uint64_t commId, abiLogger logger) {
  /* NCCL goes on after a failure, and still makes the calls that the mask asks for. */
  if (plugin) plugin->init(&comm->profilerContext, commId, &mask, NULL, comm->nodes, comm->ranks, comm->rank, logger);
}

void profilerFinalize(const communicator *comm) {
  if (comm->profilerContext) plugin->finalize(comm->profilerContext);
}

static void *start(const communicator *comm, int wantedBy, abiEvent description) {
  void *event = NULL;
  bool isOfCall = description.type & (abiEventGroupApi | abiEventCollApi | abiEventP2pApi);
  if (mask & wantedBy && !(hasNewEnqueuePath && isOfCall)) {
    plugin->startEvent(comm->profilerContext, &event, &description);
  }
  return event;
}

void profilerStop(void *event) {
  if (event) plugin->stopEvent(event);
}

static void *startAndStop(const communicator *comm, int wantedBy, abiEvent description) {
  void *event = start(comm, wantedBy, description);
  profilerStop(event);
  return event;
}

static const char *typeOf(const jobCall *call) { return call->fp8 ? "ncclFloat8e4m3" : "ncclBfloat16"; }

static size_t elementsOf(const jobCall *call) { return call->fp8 ? call->bytes : call->bytes / 2; }

/* Returns the count that the job passes to NCCL, which for two collectives is one rank's share. */
static size_t countOf(const communicator *comm, const jobCall *call) {
  bool perRank = call->collective == allgather || call->collective == reducescatter;
  return perRank ? elementsOf(call) / comm->ranks : elementsOf(call);
}

void *profilerStartGroup(const communicator *comm) {
  return start(comm, groupMask, (abiEvent){.type = abiEventGroupApi});
}

void *profilerReportCall(const communicator *comm, void *group, const jobCall *call, bool captured) {
  abiEvent description = {.type = abiEventCollApi, .parent = group};
  description.collApi.collective = functions[call->collective];
  description.collApi.count = countOf(comm, call);
  description.collApi.dataType = typeOf(call);
  description.collApi.isCaptured = captured;
  return startAndStop(comm, callMask, description);
}

void *profilerReportTransferCall(const communicator *comm, void *group, const char *direction) {
  abiEvent description = {.type = abiEventP2pApi, .parent = group};
  description.p2pApi = (abiP2pApi){.direction = direction, .count = transferBytes, .dataType = "ncclInt8"};
  return startAndStop(comm, transferCallMask, description);
}

void *profilerStartLaunch(const communicator *comm, void *group, void *stream) {
  abiEvent description = {.type = abiEventKernelLaunch, .parent = group, .kernelLaunch = {stream}};
  return start(comm, abiEventKernelLaunch, description);
}

void *profilerStartCollective(const decidedCall *decided) {
  const jobCall *call = &decided->call;
  if (!profilerReportsLaunchOf(call->collective)) return NULL;
  abiEvent description = {.type = abiEventColl, .parent = decided->apiEvent, .rank = decided->comm->rank};
  description.coll.sequence = decided->comm->sequence[call->collective]++;
  description.coll.collective = functions[call->collective];
  description.coll.count = countOf(decided->comm, call);
  description.coll.dataType = typeOf(call);
  if (call->collective == broadcast || call->collective == allgather) {
    /* By now, NCCL treats what it only copies as bytes. */
    description.coll.count *= call->bytes / elementsOf(call);
    description.coll.dataType = "ncclInt8";
  }
  description.coll.channels = decided->choice.channels;
  description.coll.algorithm = algorithms[decided->choice.cell / abiNumProtocols];
  description.coll.protocol = protocols[decided->choice.cell % abiNumProtocols];
  return start(decided->comm, collectiveMask, description);
}

void *profilerStartTransfer(const communicator *comm, void *apiEvent) {
  return start(comm, transferMask, (abiEvent){.type = abiEventP2p, .parent = apiEvent, .rank = comm->rank});
}

void *profilerStartChannel(const communicator *comm, void *parent, int channel, uint64_t gpuNanos) {
  abiEvent description = {.type = abiEventKernelCh, .parent = parent};
  description.kernelCh.channel = channel;
  description.kernelCh.gpuNanos = gpuNanos;
  return start(comm, abiEventKernelCh, description);
}

void profilerEndChannel(void *event, uint64_t gpuNanos) {
  if (!event) return;
  abiEventState state = {.gpuNanos = gpuNanos};
  plugin->recordEventState(event, abiStateKernelChStop, &state);
  plugin->stopEvent(event);
}
