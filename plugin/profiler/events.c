/* NCCL's events, read and passed on: calls and launches to launches.c, what ran to commtrace.c, and kernels to one of
 * the two clocks, timerpool.c and channeltimes.c.
 *
 * NCCL hands our handles back as parents long after their events have ended, and a parent can come from another
 * process. So a handle is a tagged number. Only those of events that are no parents hold an address. */
#include <string.h>

#include "names.h"
#include "profiler.h"

typedef enum {
  tagRun,      /* is the aligned address of a channelRun */
  tagKernel,   /* holds the address of a commTrace */
  tagGroup,    /* holds the event's number */
  tagCall,     /* holds a packedCall */
  tagOp,       /* holds a commTraceTicket */
  tagTransfer, /* the same, or 0 */
  tagIgnored,  /* a collective that has no record */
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

/* Returns a collective's size as a tuner is told it. */
static uint64_t bytesOf(const profiler *prof, int collective, size_t count, int dataType) {
  uint64_t bytes = count * namesBytesOfType(dataType);
  bool countsOneRank = collective == abiAllGather || collective == abiReduceScatter;
  return countsOneRank ? bytes * prof->identity.ranks : bytes;
}

static void *startGroup(void) {
  static uint64_t eventsInProcess;
  return handleOf(tagGroup, ADD(eventsInProcess, 1));
}

static void *handleOfCall(const profiler *prof, const launchCall *call) {
  packedCall packed = {.word = 0};
  packed.dataType = call->dataType;
  packed.isCaptured = call->isCaptured;
  packed.group = prof->launches.group.number;
  return handleOf(tagCall, packed.word);
}

static void upsetChannelTimes(commTrace *trace) {
  if (trace->channelTimes.losesCount) STORE(trace->channelTimes.isOutOfStep, true);
}

static void *startCall(profiler *prof, const void *parent, const abiCollApi *api) {
  int collective = namesCollective(api->collective);
  if (tagOf(parent) != tagGroup || collective < 0) return NULL;
  int dataType = namesDataType(api->dataType);
  launchCall call = {
      .event = contentsOf(parent),
      .bytes = bytesOf(prof, collective, api->count, dataType),
      .collective = collective,
      .dataType = dataType,
      .root = api->root,
      .isCaptured = api->isCaptured,
  };
  launchesNoteCall(&prof->launches, prof->trace, &call);
  if (call.isCaptured) {
    RAISE(prof->trace->capturedCalls, 1);
    RAISE(prof->trace->capturedBytes, call.bytes);
  }
  if (collective == abiBroadcast) upsetChannelTimes(prof->trace);
  if (launchesSkips(&prof->launches, collective)) {
    /* No later event tells of it, so the totals have it without a cell or a time. */
    traceTraits traits = {
        .fields = {.kind = traceKindOp, .collective = collective, .dataType = dataType, .cell = traceNone}};
    totalsAddCall(&prof->trace->totals, traits, call.bytes);
    return NULL;
  }
  return handleOfCall(prof, &call);
}

static void *startTransferCall(profiler *prof, const void *parent, const abiP2pApi *api) {
  if (tagOf(parent) != tagGroup) return NULL;
  int dataType = namesDataType(api->dataType);
  launchCall call = {
      .event = contentsOf(parent),
      .bytes = api->count * namesBytesOfType(dataType),
      .collective = api->direction && strcmp(api->direction, "Recv") == 0 ? traceReceive : traceSend,
      .dataType = dataType,
      .isCaptured = api->isCaptured,
  };
  launchesNoteTransfer(&prof->launches, prof->trace, &call);
  upsetChannelTimes(prof->trace);
  return handleOfCall(prof, &call);
}

static int directionOf(const pendingGroup *group, size_t ranks) {
  if (group->receives.calls == 0) return traceSend;
  if (group->sends.calls == 0) return traceReceive;
  return group->sends.calls >= ranks && group->receives.calls >= ranks ? traceAllToAll : traceSendAndReceive;
}

static uint64_t transferredBytes(const pendingGroup *group) {
  return group->sends.bytes > group->receives.bytes ? group->sends.bytes : group->receives.bytes;
}

static bool hasTransfers(const pendingGroup *group) { return group->sends.calls + group->receives.calls > 0; }

/* All sends and receives of a group run together, and are recorded as one transfer. */
static void addTransfer(profiler *prof) {
  const pendingGroup *group = &prof->launches.group;
  if (!hasTransfers(group)) return;
  traceTraits traits = {.fields = {.kind = traceKindTransfer,
                                   .collective = directionOf(group, prof->identity.ranks),
                                   .dataType = group->transferType}};
  commTraceTicket ticket = commTraceAddOp(prof->trace, group->number, transferredBytes(group), traits);
  STORE(prof->trace->channelTimes.latestTransfer, ticket.word);
}

static timingMethod sampleGroup(profiler *prof) {
  const pendingGroup *group = &prof->launches.group;
  int kind = group->collectives ? __builtin_ctz(group->collectives) : timerPoolAllToAll;
  if (hasTransfers(group) && directionOf(group, prof->identity.ranks) != traceAllToAll) kind = timerPoolPointToPoint;
  timingMethod method = timerPoolSample(&prof->trace->timers, kind, group->bytes + transferredBytes(group));
  if (prof->launches.needsDuration) method = timerPoolWithEnd(&prof->trace->timers, method);
  prof->launches.needsDuration = false;
  return method;
}

/* No rank ends an allreduce, an allgather or a reduce-scatter before all have arrived. */
static bool showsWaits(const profiler *prof) {
  enum { waitForAll = 1 << abiAllReduce | 1 << abiAllGather | 1 << abiReduceScatter };
  const pendingGroup *group = &prof->launches.group;
  return group->wasLaunched && group->collectives & waitForAll && !hasTransfers(group) &&
         waitsAreDue(prof->launches.launchedGroups) && prof->trace->hasOwnClock && LOAD(prof->trace->samplesWaits);
}

static void *startKernel(profiler *prof, const void *parent, const abiKernelLaunch *launch) {
  commTrace *trace = prof->trace;
  RAISE(trace->kernelLaunches, 1);
  if (tagOf(parent) != tagGroup || !launchesNoteKernel(&prof->launches, trace, contentsOf(parent))) return NULL;

  pendingGroup *group = &prof->launches.group;
  bool isFirst = group->kernels == 1;
  bool isTimed = trace->hasOwnClock && LOAD(trace->isTimed);
  if (isFirst) addTransfer(prof);
  if (isFirst && isTimed) group->timing = sampleGroup(prof);
  if (isFirst && showsWaits(prof)) {
    group->timing = timerPoolWithEnd(&trace->timers, group->timing);
    group->timing.waitLaunch = prof->launches.launchedGroups;
  }
  if (!isTimed && !group->timing.waitLaunch) return NULL;
  if (!timerPoolStart(&trace->timers, launch->stream, group->number, group->timing)) return NULL;
  return handleOf(tagKernel, (uintptr_t)trace);
}

static void stopKernel(commTrace *trace) {
  timer *launched = timerPoolStop(&trace->timers);
  if (launched && !hookQueuePut(&(hookNote){.trace = trace, .kind = noteTimer, .timer = launched})) {
    timerPoolReturn(&trace->timers, launched);
  }
}

static void *startOp(profiler *prof, const void *parent, const abiColl *coll) {
  int collective = namesCollective(coll->collective);
  packedCall call = {.word = contentsOf(parent)};
  /* Unless NCCL gives the times, it reports a captured collective once, or at some replays only. */
  bool isUnreliable = call.isCaptured && prof->trace->hasOwnClock;
  if (tagOf(parent) != tagCall || collective < 0 || isUnreliable) return handleOf(tagIgnored, 0);
  traceTraits traits = {.fields = {.kind = traceKindOp,
                                   .collective = collective,
                                   .dataType = call.dataType,
                                   .cell = namesCell(coll->algorithm, coll->protocol),
                                   .channels = coll->channels,
                                   .isReplayed = call.isCaptured}};
  uint64_t bytes = bytesOf(prof, collective, coll->count, namesDataType(coll->dataType));
  return handleOf(tagOp, commTraceAddOp(prof->trace, call.group, bytes, traits).word);
}

/* A send or a receive is reported just after its launch, so it is a part of the latest transfer, unless it is a
 * replay. */
static void *startTransfer(profiler *prof, const void *parent) {
  packedCall call = {.word = contentsOf(parent)};
  commTraceTicket latest = {.word = LOAD(prof->trace->channelTimes.latestTransfer)};
  commTraceTicket own = latest;
  own.group = call.group;
  bool isLatest = tagOf(parent) == tagCall && !call.isCaptured && own.word == latest.word;
  return handleOf(tagTransfer, isLatest ? latest.word : 0);
}

static void *startChannel(commTrace *trace, const void *parent, const abiKernelCh *event) {
  bool isTransfer = !parent || tagOf(parent) == tagTransfer;
  if (trace->hasOwnClock || !(isTransfer || tagOf(parent) == tagOp)) return NULL;
  return channelTimesStart(trace, contentsOf(parent), isTransfer, event);
}

static void *start(profiler *prof, const abiEvent *event) {
  /* A group is reported to the first communicator that it uses, which may have no trace while the others do. */
  if (event->type == abiEventGroupApi) return startGroup();
  if (!prof || !prof->trace) return NULL;
  switch (event->type) {
  case abiEventCollApi: return startCall(prof, event->parent, &event->collApi);
  case abiEventP2pApi: return startTransferCall(prof, event->parent, &event->p2pApi);
  case abiEventKernelLaunch: return startKernel(prof, event->parent, &event->kernelLaunch);
  case abiEventColl: {
    /* Only NCCL's times refer to it. Without a handle of ours, NCCL keeps a base profiler's own. */
    void *op = startOp(prof, event->parent, &event->coll);
    return prof->trace->hasOwnClock ? NULL : op;
  }
  case abiEventP2p: return startTransfer(prof, event->parent);
  case abiEventKernelCh: return startChannel(prof->trace, event->parent, &event->kernelCh);
  default: return NULL;
  }
}

int eventStart(void *context, void **handle, abiEvent *event) {
  if (handle) *handle = event ? start(context, event) : NULL;
  return abiSuccess;
}

static bool isRun(const void *handle) { return handle && tagOf(handle) == tagRun; }

int eventRecordState(void *handle, int state, abiEventState *details) {
  if (isRun(handle) && state == abiStateKernelChStop && details) channelTimesEnd(handle, details->gpuNanos);
  return abiSuccess;
}

int eventStop(void *handle) {
  if (isRun(handle)) ((channelRun *)handle)->owner = NULL;
  if (tagOf(handle) == tagKernel) stopKernel((commTrace *)(uintptr_t)contentsOf(handle));
  return abiSuccess;
}
