#include "profiler.h"

/* Frameworks give up on a collective after 10 to 30 minutes. */
static const uint64_t longestNanos = UINT64_C(3600) * 1000 * 1000 * 1000;

/* NCCL keeps this many times for a channel, so no more can be stale in a row. */
enum { timesPerChannel = 64 };

channelRun *timingStart(profiler *prof, uint64_t position, const abiKernelCh *event) {
  if (event->channel >= abiMaxChannels) return NULL;
  timingState *timing = &prof->timing;
  for (unsigned step = 0; step < timingMaxOpenRuns; step++) {
    unsigned index = (timing->lastRun + step) % timingMaxOpenRuns;
    channelRun *run = &timing->runs[index];
    if (run->owner) continue;
    *run = (channelRun){.owner = prof, .position = position, .start = event->gpuNanos, .channel = event->channel};
    timing->lastRun = index;
    return run;
  }
  return NULL;
}

static bool isPossible(uint64_t start, uint64_t end) { return start && start <= end && end - start <= longestNanos; }

static void noteTransfer(channelHistory *channel, uint64_t start, uint64_t end) {
  if (!isPossible(start, end) || end <= channel->end) return;
  *channel = (channelHistory){.start = start, .end = end, .wasTransfer = true, .lags = channel->lags};
}

/* Reports whether to believe a collective's times on a channel, and remembers them if so. */
static bool judgeCollective(channelHistory *channel, uint64_t group, uint64_t start, uint64_t end) {
  if (channel->lags || !isPossible(start, end)) return false;
  if (start < channel->end) {
    bool startsWithin = start >= channel->start;
    /* NCCL 2.28 counts too few sends and receives. It reports one's times for the next collective, and from then on
     * gives each operation the times of an earlier one. Those look right, but are not. */
    if (startsWithin && channel->wasTransfer) {
      channel->lags = true;
      return false;
    }
    /* The collectives of a group may run as one batch, and then all start before the first one ends. */
    bool isSameBatch = startsWithin && group == channel->group;
    /* If more times go backwards than can be stale, it was the remembered one that was wrong. */
    if (!isSameBatch && ++channel->backwards <= timesPerChannel) return false;
  }
  *channel = (channelHistory){.start = start, .end = end, .group = group};
  return true;
}

void timingEnd(channelRun *run, uint64_t end) {
  profiler *prof = run->owner;
  if (!prof) return;
  tracerRaise(&prof->trace.tables->header.endedChannels, 1);
  channelHistory *channel = &prof->timing.channels[run->channel];
  if (run->position == TIMING_TRANSFER) {
    noteTransfer(channel, run->start, end);
    return;
  }
  traceRecord *op = tracerHoldOp(&prof->trace, run->position);
  if (!op) return;
  bool isCredible = judgeCollective(channel, op->group, run->start, end);
  tracerEndChannel(&prof->trace, op, run->position, run->start, end, isCredible);
}
