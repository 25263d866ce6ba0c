#include "commtrace.h"

/* Frameworks give up on a collective after 10 to 30 minutes. */
static const uint64_t longestNanos = UINT64_C(3600) * nanosPerSecond;

/* NCCL keeps this many times for a channel, so no more can be stale in a row. */
enum { timesPerChannel = 64 };

channelRun *channelTimesStart(commTrace *trace, uint64_t ticket, bool isTransfer, const abiKernelCh *event) {
  if (event->channel >= abiMaxChannels) return NULL;
  channelTimes *times = &trace->channelTimes;
  for (unsigned step = 0; step < channelTimesOpenRuns; step++) {
    unsigned index = (times->lastRun + step) % channelTimesOpenRuns;
    channelRun *run = &times->runs[index];
    if (run->owner) continue;
    *run = (channelRun){trace, ticket, event->gpuNanos, event->channel, isTransfer};
    times->lastRun = index;
    return run;
  }
  return NULL;
}

static bool isPossible(uint64_t start, uint64_t end) { return start && start <= end && end - start <= longestNanos; }

/* Reports whether to believe a transfer's times on a channel, and remembers them if so. A send and a receive that run
 * together can have the same. */
static bool judgeTransfer(channelHistory *channel, uint64_t start, uint64_t end) {
  if (!isPossible(start, end) || end <= channel->end) return false;
  *channel = (channelHistory){.start = start, .end = end, .wasTransfer = true, .lags = channel->lags};
  return !channel->lags;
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

static bool hasEnded(const openOp *op, commTraceTicket ticket) {
  return op->endedChannels > 0 && op->endedChannels >= ticket.channels;
}

/* Counts an op's times with a sign of 1, and takes them back with -1. */
static void countTimes(commTrace *trace, const openOp *op, commTraceTicket ticket, int64_t sign) {
  if (op->isDropped) {
    RAISE(trace->droppedTimes, sign);
  } else {
    totalsAddTime(&trace->totals, ticket.total, op->end - op->start, sign);
  }
}

/* Transfers and CollNet have no channel count. Such an op ends with its first channel, and each later one corrects
 * it. */
static void endChannel(commTrace *trace, commTraceTicket ticket, uint64_t start, uint64_t end, bool isCredible) {
  openOp *op = &trace->channelTimes.ops[ticket.number % channelTimesOpenOps];
  if (op->ticket != ticket.word) *op = (openOp){.ticket = ticket.word, .start = start};
  if (hasEnded(op, ticket)) countTimes(trace, op, ticket, -1);
  if (start < op->start) op->start = start;
  if (end > op->end) op->end = end;
  op->endedChannels++;
  op->isDropped |= !isCredible || LOAD(trace->channelTimes.isOutOfStep);
  if (!hasEnded(op, ticket)) return;

  countTimes(trace, op, ticket, 1);
  noteKind kind = op->isDropped ? noteDropped : noteSpan;
  hookQueuePut(&(hookNote){.trace = trace, .kind = kind, .number = ticket.number, .span = {op->start, op->end}});
}

void channelTimesEnd(channelRun *run, uint64_t end) {
  commTrace *trace = run->owner;
  if (!trace) return;
  RAISE(trace->gpuProgress, 1);
  commTraceTicket ticket = {.word = run->ticket};
  channelHistory *channel = &trace->channelTimes.channels[run->channel];
  bool isCredible = run->isTransfer ? judgeTransfer(channel, run->start, end)
                                    : judgeCollective(channel, ticket.group, run->start, end);
  /* A transfer's other channels can still give it a time. */
  bool tellsNothing = run->isTransfer && !isCredible;
  if (ticket.isLogged && !tellsNothing) endChannel(trace, ticket, run->start, end, isCredible);
}
