#include "tracer.h"

#include <assert.h>
#include <string.h>

static_assert(totalsRoom < 1 << 11, "a ticket has 11 bits for the total");

void tracerAddAsk(tracer *trace, uint64_t group, uint64_t bytes, traceTraits traits, uint32_t offered) {
  if (!tracerIsLogging(trace)) return;
  ADD(trace->calls, 1);
  notesPut(&(hookNote){.trace = trace, .kind = noteCall, .call = {group, bytes, traits, offered}});
}

/* NCCL can report ops on a thread of CUDA's while the job launches others, so these additions are atomic. */
tracerTicket tracerAddOp(tracer *trace, uint64_t group, uint64_t bytes, traceTraits traits) {
  tracerTicket ticket = {.word = 0};
  ticket.total = totalsAddCall(&trace->totals, traits, bytes);
  ticket.channels = traits.fields.channels;
  ticket.group = group;
  if (!tracerIsLogging(trace)) return ticket;
  ADD(trace->calls, 1);
  ticket.number = ADD(trace->ops, 1);
  hookNote op = {.trace = trace, .kind = noteCall, .total = ticket.total, .number = ticket.number};
  op.call.group = group;
  op.call.bytes = bytes;
  op.call.traits = traits;
  ticket.isLogged = notesPut(&op);
  return ticket;
}

static unsigned flagsOf(const tracer *trace) {
  unsigned flags = 0;
  if (LOAD(trace->hasTuner)) flags |= traceHasTuner;
  if (LOAD(trace->leads)) flags |= traceLeads;
  if (LOAD(trace->calls) >= trace->capacity) flags |= traceIsFull;
  if (trace->hasOwnClock) flags |= traceHasOwnClock;
  if (LOAD(trace->stopwatch.hasPolled)) flags |= traceIsPolled;
  return flags;
}

bool tracerEncode(const tracer *trace, tracerParts parts, byteBuffer *to) {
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
  return true;
}
