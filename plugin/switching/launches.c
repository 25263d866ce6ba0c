#include "launches.h"

#include <string.h>

/* The pending collectives that belong to the group: those of the ring from a call on, and perhaps the spilled ones. */
typedef struct {
  uint64_t firstCall;
  bool withSpilled;
} ownCalls;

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

static void countGroup(const launchState *launches, gate *switches) {
  ownCalls own = findOwnCalls(launches);
  gateBeginCounting(switches);
  for (uint64_t index = own.firstCall; index < launches->group.calls; index++) {
    /* The spilled calls are taken to be like the oldest that is left. */
    uint64_t calls = index == own.firstCall && own.withSpilled ? 1 + own.firstCall : 1;
    gateCount(switches, callAt(launches, index)->collective, callAt(launches, index)->bytes, calls);
  }
  gateEndCounting(switches, launches->group.number);
}

static uint64_t hashOfGroup(const launchState *launches) {
  ownCalls own = findOwnCalls(launches);
  uint64_t hash = own.withSpilled ? launches->group.spilledHash : 0;
  for (uint64_t index = own.firstCall; index < launches->group.calls; index++) {
    hash = traceMix(hash, callAt(launches, index)->hash);
  }
  return traceMix(traceMix(hash, launches->group.reducesFp8), launches->group.decisionsHash);
}

void launchesCloseGroup(launchState *launches, commTrace *trace) {
  pendingGroup *group = &launches->group;
  if (group->wasLaunched) countGroup(launches, &trace->gate);
  if (group->wasAsked && !group->wasLaunched && !group->isCaptured) RAISE(trace->unlaunchedGroups, 1);

  /* Only a rank that sends closes a group of calls that bypassed the tuner. The others' guard still sees them. */
  bool wasBypassed = !group->wasAsked && !group->wasLaunched && !group->isCaptured;
  *group = (pendingGroup){.earlierHash = launches->hash, .reducesFp8 = wasBypassed && group->reducesFp8};
}

static void joinGroup(launchState *launches, commTrace *trace, const launchCall *call) {
  pendingGroup *group = &launches->group;
  if (group->hasEnded || group->isCaptured != call->isCaptured) launchesCloseGroup(launches, trace);
  if (group->number == 0) group->number = call->event;
  group->lastEvent = call->event;
  group->isCaptured = call->isCaptured;
}

static void readClock(launchState *launches, const gate *switches) {
  const planClock *clock = &launches->passed->clock;
  launches->gate = switches;
  launches->step = launchesNoStep;
  launches->isOnSchedule = clock->callsPerStep > 0;
  if (!launches->isOnSchedule) return;

  uint64_t count = gateTallyOf(switches, &clock->calls);
  if (count < clock->offset) return;
  double step = (count - clock->offset) / clock->callsPerStep;
  launches->isOnSchedule = step < launches->passed->plan->steps;
  if (launches->isOnSchedule) launches->step = step;
}

static void passGate(launchState *launches, gate *switches) {
  if (!launches->isSteered || launches->lacksOutcome || launches->hasLostEvents) return;
  const barrier *before = launches->passed;
  launches->lacksOutcome = !gatePass(switches, &launches->passed);
  if (launches->passed != before) memset(launches->uses, 0, sizeof launches->uses);
  if (launches->passed) readClock(launches, switches);
}

void launchesNoteCall(launchState *launches, commTrace *trace, const launchCall *call) {
  joinGroup(launches, trace, call);
  pendingGroup *group = &launches->group;
  if (group->calls == 0) passGate(launches, &trace->gate);
  group->broadcasts += call->collective == abiBroadcast;
  if (launchesSkips(launches, call->collective)) return;

  pendingCall *place = &launches->ring[group->calls % launchesRingLength];
  if (group->calls >= launchesRingLength) group->spilledHash = traceMix(group->spilledHash, place->hash);
  uint64_t traits = (uint64_t)call->root << 16 | call->dataType << 8 | call->collective;
  *place = (pendingCall){call->event, call->bytes, traceMix(traceMix(0, call->bytes), traits), call->collective};
  group->calls++;
  group->bytes += call->bytes;
  group->collectives |= 1u << call->collective;
  group->reducesFp8 |= isFp8Reduction(call);
}

void launchesNoteTransfer(launchState *launches, commTrace *trace, const launchCall *call) {
  joinGroup(launches, trace, call);
  pendingGroup *group = &launches->group;
  pendingTransfers *transfers = call->collective == traceSend ? &group->sends : &group->receives;
  transfers->calls++;
  transfers->bytes += call->bytes;
  group->transferType = call->dataType;
}

/* Reports whether the pending group can explain the latest ask. If not, NCCL has stopped reporting calls. */
static bool explainsAsk(const launchState *launches, const costtableCall *call) {
  /* NCCL asks a second time if it decides against a symmetric kernel. */
  enum { mostAsksPerCall = 2 };

  const pendingGroup *group = &launches->group;
  if (group->asks > mostAsksPerCall * (group->calls + group->broadcasts)) return false;
  if (call->collective == abiBroadcast || launchesMayBeBroadcasts(launches, call)) return group->broadcasts > 0;
  return hasCollective(group, call->collective) && !(group->wasLaunched && group->askedBytes > group->bytes);
}

/* Without events, only rules that hold for every call from now on are sure to be those of the other ranks. */
static bool needsEvents(const launchState *launches, gate *switches, const costtableCall *call) {
  if (!gateClose(switches, launches->passed) || launches->isOnSchedule) return true;
  return launches->passed && launches->passed->plan->guardsBroadcasts && call->collective == abiAllGather;
}

launchDoubt launchesNoteAsk(launchState *launches, commTrace *trace, const costtableCall *call, bool hasOurMask) {
  pendingGroup *group = &launches->group;
  group->hasEnded = true;
  group->asks++;
  if (hasCollective(group, call->collective)) {
    group->wasAsked = true;
    group->askedBytes += call->bytes;
  }

  if (launches->lacksOutcome) return doubtOfOutcome;
  launches->hasLostEvents |= !hasOurMask || !explainsAsk(launches, call);
  return launches->hasLostEvents && needsEvents(launches, &trace->gate, call) ? doubtOfCount : doubtNone;
}

void launchesNoteCandidate(launchState *launches, int classIndex, int candidate, unsigned samples) {
  classUse *use = &launches->uses[classIndex];
  if (launches->step != use->sampledStep) use->samples = 0;
  use->sampledStep = launches->step;
  launches->needsDuration |= launches->step != launchesNoStep && use->samples++ < samples;
  if (candidate == planStandingCandidate) return;

  /* A sum does not depend on the order in which NCCL asks. */
  launches->group.decisionsHash += traceMix(traceMix(0, classIndex), candidate);

  /* If the job fails later, only the end of a candidate's first kernel can clear it. */
  launches->needsDuration |= !(use->usedCandidates >> candidate & 1);
  use->usedCandidates |= UINT64_C(1) << candidate;
}

bool launchesNoteKernel(launchState *launches, commTrace *trace, uint64_t event) {
  pendingGroup *group = &launches->group;
  if (event < group->number || event > group->lastEvent) return false;
  group->hasEnded = true;
  if (group->isCaptured) return false;
  group->kernels++;
  /* NCCL reports no launch of some collectives that bypass the tuner, such as those of the copy engines. In a group
   * of only those, this launch is of sends and receives, which other ranks may not have. */
  if (group->calls == 0 || (launches->isSteered && !group->wasAsked)) return true;

  launches->launchedGroups += !group->wasLaunched;
  group->wasLaunched = true;
  launches->hash = traceMix(group->earlierHash, hashOfGroup(launches));
  checkpointsSet(&trace->checkpoints, launches->launchedGroups, launches->hash);
  return true;
}
