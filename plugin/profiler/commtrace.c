#include "commtrace.h"

#include <assert.h>
#include <string.h>

static_assert(totalsRoom < 1 << 11, "a ticket has 11 bits for the total");

void commTraceAddAsk(commTrace *trace, uint64_t group, uint64_t bytes, traceTraits traits, uint32_t offered) {
  if (!LOAD(trace->isTimed)) return;
  hookQueuePut(&(hookNote){.trace = trace, .kind = noteCall, .call = {group, bytes, traits, offered}});
}

/* NCCL can report ops on a thread of CUDA's while the job launches others, so these additions are atomic. */
commTraceTicket commTraceAddOp(commTrace *trace, uint64_t group, uint64_t bytes, traceTraits traits) {
  commTraceTicket ticket = {.word = 0};
  ticket.total = totalsAddCall(&trace->totals, traits, bytes);
  ticket.channels = traits.fields.channels;
  ticket.group = group;
  if (!LOAD(trace->isTimed)) return ticket;
  ticket.number = ADD(trace->ops, 1);
  hookNote op = {.trace = trace, .kind = noteCall, .total = ticket.total, .number = ticket.number};
  op.call.group = group;
  op.call.bytes = bytes;
  op.call.traits = traits;
  ticket.isLogged = hookQueuePut(&op);
  return ticket;
}

static unsigned flagsOf(const commTrace *trace) {
  unsigned flags = traceHasWaits;
  if (LOAD(trace->hasTuner)) flags |= traceHasTuner;
  if (LOAD(trace->leads)) flags |= traceLeads;
  if (LOAD(trace->gate.undecided) == gateIsClosed) flags |= traceHasLostEvents;
  if (trace->hasOwnClock) flags |= traceHasOwnClock;
  if (LOAD(trace->timers.hasPolled)) flags |= traceIsPolled;
  return flags;
}

bool commTraceEncode(const commTrace *trace, commTraceParts parts, byteBuffer *to) {
  checkpoints launched;
  if (!checkpointsCopy(&trace->checkpoints, &launched)) return false;
  bufferAddNumber(to, trace->number);
  bufferAddText(to, trace->description, strlen(trace->description));
  bufferAddNumber(to, flagsOf(trace) | (parts.withGate ? traceListens : 0));
  bufferAddNumber(to, launched.groups);
  bufferAddNumber(to, LOAD(trace->unlaunchedGroups));
  bufferAddNumber(to, LOAD(trace->kernelLaunches) + LOAD(trace->gpuProgress));
  bufferAddNumber(to, LOAD(trace->droppedTimes));
  bufferAddNumber(to, LOAD(trace->totals.callsWithoutRoom));
  bufferAddNumber(to, LOAD(trace->capturedCalls));
  bufferAddNumber(to, LOAD(trace->capturedBytes));
  checkpointsEncode(&launched, parts.withRecentGroups, to);
  if (parts.withTotals) {
    totalsEncode(&trace->totals, to);
  } else {
    bufferAddNumber(to, 0);
  }
  if (parts.withGate) gateEncode(&trace->gate, parts.withTotals, to);
  waitsEncode(&trace->waits, to);
  return true;
}
