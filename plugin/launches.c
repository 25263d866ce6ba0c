#include "launches.h"

static int numClocks(const launchState *launches) { return launches->plan ? launches->plan->numClasses : 0; }

static bool hasCollective(const pendingGroup *group, int collective) { return group->collectives >> collective & 1; }

static bool isFp8Reduction(const launchCall *call) {
  bool isFp8 = call->dataType == traceFloat8e4m3 || call->dataType == traceFloat8e5m2;
  return isFp8 && call->collective != abiBroadcast && call->collective != abiAllGather;
}

void launchesCloseGroup(launchState *launches, tracer *trace) {
  pendingGroup *group = &launches->group;
  for (int i = 0; i < numClocks(launches); i++) {
    if (group->wasLaunched) launches->clocks[i].launched += launches->clocks[i].pending;
    launches->clocks[i].pending = 0;
  }
  if (group->collectives && !group->wasLaunched && !group->isCaptured) {
    tracerRaise(&trace->tables->header.unlaunchedGroups, 1);
  }
  *group = (pendingGroup){.hash = launches->hash};
}

void launchesNoteCall(launchState *launches, tracer *trace, const launchCall *call) {
  pendingGroup *group = &launches->group;
  if (call->group != group->number || group->wasLaunched) launchesCloseGroup(launches, trace);
  group->number = call->group;
  group->collectives |= 1u << call->collective;
  group->isCaptured |= call->isCaptured;
  group->reducesFp8 |= isFp8Reduction(call);
  group->hash = traceMix(group->hash, call->bytes);
  group->hash = traceMix(group->hash, (uint64_t)call->root << 16 | call->dataType << 8 | call->collective);
  for (int i = 0; i < numClocks(launches); i++) {
    launches->clocks[i].pending += trialContains(&launches->plan->classes[i].clock, call->collective, call->bytes);
  }
}

void launchesNoteAsk(launchState *launches, int collective) {
  if (hasCollective(&launches->group, collective)) launches->group.wasAsked = true;
}

void launchesNoteKernel(launchState *launches, tracer *trace, uint64_t groupNumber) {
  pendingGroup *group = &launches->group;
  if (groupNumber != group->number || !group->collectives || group->wasLaunched || group->isCaptured) return;
  /* NCCL reports no launch of the collectives that bypass the tuner, such as those of the copy engines. In a group
   * of only those, this launch is of sends and receives, which other ranks may not have. */
  if (launches->plan && !group->wasAsked) return;

  const uint64_t endOfGroup = UINT64_MAX;
  group->wasLaunched = true;
  launches->hash = traceMix(group->hash, endOfGroup);
  launches->launchedGroups++;
  tracerSetLaunched(trace, launches->launchedGroups, launches->hash);
}

int launchesCandidate(const launchState *launches, const trialClass *class, int collective) {
  /* NCCL asks about grouped broadcasts as an allgather that the job never called, and can crash on its channels. */
  if (!hasCollective(&launches->group, collective) || launches->group.isCaptured) return trialBaselineCandidate;
  uint64_t block = launches->clocks[class - launches->plan->classes].launched / class->callsPerBlock;
  return block < class->numBlocks ? class->schedule[block] : trialBaselineCandidate;
}
