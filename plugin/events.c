/* NCCL's events, read and passed on: calls and launches to launches.c, what ran to tracer.c, and times to timing.c.
 *
 * NCCL hands our handles back as parents long after their events have ended, and a parent can come from another
 * process. So a handle is a tagged number. Only that of a channel's run, which is no event's parent, is a pointer. */
#include <string.h>

#include "profiler.h"

typedef enum {
  tagPointer, /* the low bits of an aligned address */
  tagGroup,   /* holds the group's number */
  tagCall,    /* holds a packedCall */
  tagOp,      /* holds the op's position in the ring */
  tagIgnored, /* a collective that has no record */
} handleTag;

enum { tagBits = 3 };

/* What an op needs to know of its call. Its own event lacks the data type of an allgather or a broadcast. */
typedef union {
  struct {
    uint64_t dataType : 4, isCaptured : 1, group : 56;
  };
  uint64_t word;
} packedCall;

static_assert(traceNumTypes <= 1 << 4, "a packedCall has 4 bits for the data type");

static void *handleOf(handleTag tag, uint64_t contents) { return (void *)(uintptr_t)(contents << tagBits | tag); }
static handleTag tagOf(const void *handle) { return (uintptr_t)handle & ((1 << tagBits) - 1); }
static uint64_t contentsOf(const void *handle) { return (uintptr_t)handle >> tagBits; }

static const char *const collectiveNames[abiNumCollectives] = {"Broadcast", "Reduce", "AllGather", "ReduceScatter",
                                                               "AllReduce"};
static const char *const algorithmNames[abiNumAlgorithms] = {"TREE", "RING",      "COLLNET_DIRECT", "COLLNET_CHAIN",
                                                             "NVLS", "NVLS_TREE", "PAT"};
static const char *const protocolNames[abiNumProtocols] = {"LL", "LL128", "SIMPLE"};

static const struct {
  const char *name;
  uint8_t bytes;
} dataTypes[traceNumTypes] = {
    [traceUnknownType] = {"Unknown", 1}, /* what NCCL calls ncclUint8, at least up to 2.30 */
    [traceInt8] = {"ncclInt8", 1},
    [traceUint8] = {"ncclUint8", 1},
    [traceInt32] = {"ncclInt32", 4},
    [traceUint32] = {"ncclUint32", 4},
    [traceInt64] = {"ncclInt64", 8},
    [traceUint64] = {"ncclUint64", 8},
    [traceFloat16] = {"ncclFloat16", 2},
    [traceFloat32] = {"ncclFloat32", 4},
    [traceFloat64] = {"ncclFloat64", 8},
    [traceBfloat16] = {"ncclBfloat16", 2},
    [traceFloat8e4m3] = {"ncclFloat8e4m3", 1},
    [traceFloat8e5m2] = {"ncclFloat8e5m2", 1},
};

/* Returns -1 for a name that is NULL or not among the names. */
static int indexOf(const char *name, const char *const *names, int count) {
  for (int i = 0; name && i < count; i++) {
    if (name[0] == names[i][0] && strcmp(name, names[i]) == 0) return i;
  }
  return -1;
}

/* Searches from the end, where the types that jobs use most are. */
static int dataTypeOf(const char *name) {
  for (int type = traceNumTypes - 1; name && type > traceUnknownType; type--) {
    if (strcmp(name, dataTypes[type].name) == 0) return type;
  }
  return traceUnknownType;
}

static uint8_t cellOf(const abiColl *coll) {
  int algorithm = indexOf(coll->algorithm, algorithmNames, abiNumAlgorithms);
  int protocol = indexOf(coll->protocol, protocolNames, abiNumProtocols);
  return algorithm < 0 || protocol < 0 ? traceNone : algorithm * abiNumProtocols + protocol;
}

/* Returns a collective's size as a tuner is told it. */
static uint64_t bytesOf(const profiler *prof, int collective, size_t count, int dataType) {
  uint64_t bytes = count * dataTypes[dataType].bytes;
  bool countsOneRank = collective == abiAllGather || collective == abiReduceScatter;
  return countsOneRank ? bytes * prof->identity.ranks : bytes;
}

static void *startGroup(void) {
  static uint64_t groupsInProcess;
  return handleOf(tagGroup, __atomic_add_fetch(&groupsInProcess, 1, __ATOMIC_RELAXED));
}

static void *startCall(profiler *prof, const void *parent, const abiCollApi *api) {
  int collective = indexOf(api->collective, collectiveNames, abiNumCollectives);
  if (tagOf(parent) != tagGroup || collective < 0) return NULL;
  int dataType = dataTypeOf(api->dataType);
  launchCall call = {
      .group = contentsOf(parent),
      .bytes = bytesOf(prof, collective, api->count, dataType),
      .collective = collective,
      .dataType = dataType,
      .root = api->root,
      .isCaptured = api->isCaptured,
  };
  launchesNoteCall(&prof->launches, &prof->trace, &call);
  packedCall packed = {.word = 0};
  packed.dataType = dataType;
  packed.isCaptured = call.isCaptured;
  packed.group = call.group;
  return handleOf(tagCall, packed.word);
}

static void *startKernel(profiler *prof, const void *parent) {
  tracerRaise(&prof->trace.tables->header.kernelLaunches, 1);
  if (tagOf(parent) == tagGroup) launchesNoteKernel(&prof->launches, &prof->trace, contentsOf(parent));
  return NULL;
}

static void *startOp(profiler *prof, const void *parent, const abiColl *coll) {
  int collective = indexOf(coll->collective, collectiveNames, abiNumCollectives);
  if (tagOf(parent) != tagCall || collective < 0) return handleOf(tagIgnored, 0);
  packedCall call = {.word = contentsOf(parent)};
  traceTraits traits = {.fields = {.kind = traceKindOp,
                                   .collective = collective,
                                   .dataType = call.dataType,
                                   .cell = cellOf(coll),
                                   .channels = coll->channels,
                                   .isReplayed = call.isCaptured}};
  uint64_t bytes = bytesOf(prof, collective, coll->count, dataTypeOf(coll->dataType));
  return handleOf(tagOp, tracerAddOp(&prof->trace, call.group, bytes, traits));
}

/* A send or a receive gets no handle, so its channels have no parent. */
static void *startChannel(profiler *prof, const void *parent, const abiKernelCh *event) {
  if (!parent) return timingStart(prof, TIMING_TRANSFER, event);
  return tagOf(parent) == tagOp ? timingStart(prof, contentsOf(parent), event) : NULL;
}

static void *start(profiler *prof, const abiEvent *event) {
  /* A group is reported to the first communicator that it uses, which may have no trace while the others do. */
  if (event->type == abiEventGroupApi) return startGroup();
  if (!prof || !prof->trace.tables) return NULL;
  switch (event->type) {
  case abiEventCollApi: return startCall(prof, event->parent, &event->collApi);
  case abiEventKernelLaunch: return startKernel(prof, event->parent);
  case abiEventColl: return startOp(prof, event->parent, &event->coll);
  case abiEventKernelCh: return startChannel(prof, event->parent, &event->kernelCh);
  default: return NULL;
  }
}

int eventStart(void *context, void **handle, abiEvent *event) {
  if (handle) *handle = event ? start(context, event) : NULL;
  return abiSuccess;
}

static bool isRun(const void *handle) { return handle && tagOf(handle) == tagPointer; }

int eventRecordState(void *handle, int state, abiEventState *details) {
  if (isRun(handle) && state == abiStateKernelChStop && details) timingEnd(handle, details->gpuNanos);
  return abiSuccess;
}

int eventStop(void *handle) {
  if (isRun(handle)) ((channelRun *)handle)->owner = NULL;
  return abiSuccess;
}
