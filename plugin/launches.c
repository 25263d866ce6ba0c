#include "launches.h"

/* The pending collectives that belong to the group: those of the ring from a call on, and perhaps the spilled ones. */
typedef struct {
  uint64_t firstCall;
  bool withSpilled;
} ownCalls;

static int numClocks(const launchState *launches) { return launches->plan ? launches->plan->numClasses : 0; }

static bool isCounted(const launchState *launches, int clock, const pendingCall *call) {
  return trialContains(&launches->plan->classes[clock].clock, call->collective, call->bytes);
}

static bool hasCollective(const pendingGroup *group, int collective) { return group->collectives >> collective & 1; }

static bool isFp8Reduction(const launchCall *call) {
  bool isFp8 = call->dataType == traceFloat8e4m3 || call->dataType == traceFloat8e5m2;
  return isFp8 && call->collective != abiBroadcast && call->collective != abiAllGather;
}

static const pendingCall *callAt(const launchState *launches, uint64_t index) {
  return &launches->ring[index % launchesRingLength];
}

static ownCalls findOwnCalls(const launchState *launches) {
  const pendingGroup *group = &launches->group;
  uint64_t oldest = group->calls > launchesRingLength ? group->calls - launchesRingLength : 0;
  uint64_t bytes = 0;
  for (uint64_t index = group->calls - 1; index > oldest; index--) {
    bytes += callAt(launches, index)->bytes;
    bool beginsEvent = callAt(launches, index)->event != callAt(launches, index - 1)->event;
    if (beginsEvent && bytes >= group->askedBytes) return (ownCalls){.firstCall = index};
  }
  return (ownCalls){.firstCall = oldest, .withSpilled = true};
}

static void advanceClocks(launchState *launches, gate *switches) {
  ownCalls own = findOwnCalls(launches);
  RAISE(switches->launched, launches->group.calls - (own.withSpilled ? 0 : own.firstCall));
  for (uint64_t index = own.firstCall; index < launches->group.calls; index++) {
    gateTally(switches, callAt(launches, index)->collective, callAt(launches, index)->bytes);
  }
  for (int clock = 0; clock < numClocks(launches); clock++) {
    if (own.withSpilled) launches->clocks[clock].launched += launches->clocks[clock].spilled;
    for (uint64_t index = own.firstCall; index < launches->group.calls; index++) {
      launches->clocks[clock].launched += isCounted(launches, clock, callAt(launches, index));
    }
  }
}

static uint64_t hashOfGroup(const launchState *launches) {
  ownCalls own = findOwnCalls(launches);
  uint64_t hash = own.withSpilled ? launches->group.spilledHash : 0;
  for (uint64_t index = own.firstCall; index < launches->group.calls; index++) {
    hash = traceMix(hash, callAt(launches, index)->hash);
  }
  return traceMix(traceMix(hash, launches->group.reducesFp8), launches->group.decisionsHash);
}

void launchesCloseGroup(launchState *launches, tracer *trace) {
  pendingGroup *group = &launches->group;
  if (group->wasLaunched) advanceClocks(launches, &trace->gate);
  if (group->wasAsked && !group->wasLaunched && !group->isCaptured) RAISE(trace->unlaunchedGroups, 1);
  if (group->calls > launchesRingLength) {
    for (int clock = 0; clock < numClocks(launches); clock++) launches->clocks[clock].spilled = 0;
  }
  /* Only a rank that sends closes a group of calls that bypassed the tuner. The others' guard still sees them. */
  bool wasBypassed = !group->wasAsked && !group->wasLaunched && !group->isCaptured;
  *group = (pendingGroup){.earlierHash = launches->hash, .reducesFp8 = wasBypassed && group->reducesFp8};
}

static void joinGroup(launchState *launches, tracer *trace, const launchCall *call) {
  pendingGroup *group = &launches->group;
  if (group->hasEnded || group->isCaptured != call->isCaptured) launchesCloseGroup(launches, trace);
  if (group->number == 0) group->number = call->event;
  group->lastEvent = call->event;
  group->isCaptured = call->isCaptured;
}

static void spill(launchState *launches, const pendingCall *call) {
  launches->group.spilledHash = traceMix(launches->group.spilledHash, call->hash);
  for (int clock = 0; clock < numClocks(launches); clock++) {
    launches->clocks[clock].spilled += isCounted(launches, clock, call);
  }
}

static void passGate(launchState *launches, gate *switches) {
  const barrier *passed = gatePass(switches, launches->passed);
  if (passed == launches->passed) return;
  launches->passed = passed;
  launches->plan = passed->plan;
  for (int clock = 0; clock < numClocks(launches); clock++) {
    launches->clocks[clock] = (classClock){.launched = gateTallyOf(switches, &launches->plan->classes[clock].clock)};
  }
}

void launchesNoteCall(launchState *launches, tracer *trace, const launchCall *call) {
  joinGroup(launches, trace, call);
  pendingGroup *group = &launches->group;
  if (group->calls == 0 && launches->plan) passGate(launches, &trace->gate);
  pendingCall *place = &launches->ring[group->calls % launchesRingLength];
  if (group->calls >= launchesRingLength) spill(launches, place);
  uint64_t traits = (uint64_t)call->root << 16 | call->dataType << 8 | call->collective;
  *place = (pendingCall){call->event, call->bytes, traceMix(traceMix(0, call->bytes), traits), call->collective};

  group->calls++;
  group->bytes += call->bytes;
  group->collectives |= 1u << call->collective;
  group->reducesFp8 |= isFp8Reduction(call);
}

void launchesNoteTransfer(launchState *launches, tracer *trace, const launchCall *call) {
  joinGroup(launches, trace, call);
  pendingGroup *group = &launches->group;
  pendingTransfers *transfers = call->collective == traceSend ? &group->sends : &group->receives;
  transfers->calls++;
  transfers->bytes += call->bytes;
  group->transferType = call->dataType;
}

/* Counts from 1, and returns 0 before the schedule begins. */
static uint64_t blockOf(const classClock *clock, const trialClass *class) {
  return clock->launched < class->offset ? 0 : 1 + (clock->launched - class->offset) / class->callsPerBlock;
}

static bool isSampled(classClock *clock, const trialClass *class) {
  uint64_t block = blockOf(clock, class);
  if (block != clock->sampledBlock) clock->samples = 0;
  clock->sampledBlock = block;
  return block <= class->numBlocks && clock->samples++ < class->samples;
}

void launchesNoteAsk(launchState *launches, const costtableCall *call, const trialClass *class, int candidate) {
  pendingGroup *group = &launches->group;
  group->hasEnded = true;
  if (!hasCollective(group, call->collective)) return;
  group->wasAsked = true;
  group->askedBytes += call->bytes;
  if (!class) return;
  classClock *clock = &launches->clocks[class - launches->plan->classes];
  launches->needsDuration |= class->samples > 0 && isSampled(clock, class);
  if (candidate == trialBaselineCandidate) return;

  /* A sum does not depend on the order in which NCCL asks. */
  group->decisionsHash += traceMix(traceMix(0, class->index), candidate);
  /* If the job fails later, only the end of a candidate's first kernel can clear it. */
  launches->needsDuration |= !(clock->usedCandidates >> candidate & 1);
  clock->usedCandidates |= UINT64_C(1) << candidate;
}

bool launchesNoteKernel(launchState *launches, tracer *trace, uint64_t event) {
  pendingGroup *group = &launches->group;
  if (event < group->number || event > group->lastEvent) return false;
  group->hasEnded = true;
  if (group->isCaptured) return false;
  group->kernels++;
  /* NCCL reports no launch of some collectives that bypass the tuner, such as those of the copy engines. In a group
   * of only those, this launch is of sends and receives, which other ranks may not have. */
  if (group->calls == 0 || (launches->plan && !group->wasAsked)) return true;

  launches->launchedGroups += !group->wasLaunched;
  group->wasLaunched = true;
  launches->hash = traceMix(group->earlierHash, hashOfGroup(launches));
  checkpointsSet(&trace->checkpoints, launches->launchedGroups, launches->hash);
  return true;
}

int launchesCandidate(const launchState *launches, const trialClass *class, int collective) {
  /* NCCL asks about grouped broadcasts as an allgather that the job never called, and can crash on its channels. */
  if (!hasCollective(&launches->group, collective) || launches->group.isCaptured) return trialBaselineCandidate;
  uint64_t block = blockOf(&launches->clocks[class - launches->plan->classes], class);
  if (block == 0) return trialBaselineCandidate;
  return block <= class->numBlocks ? class->schedule[block - 1] : class->then;
}
