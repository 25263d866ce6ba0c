#include "calllog.h"

#include <pthread.h>

#include "commtrace.h"

/* This holds ten minutes of a job with 2,000 collectives a second, in case the file system stands still. */
enum { mostBytes = traceLargestFrame / 2 };

typedef struct {
  uint64_t communicator, traits, bytes, offered;
} slot;

/* What a reader remembers from the start of the segment. */
typedef struct {
  slot slots[traceSlots];
  uint64_t group, gpuTime, hostTime;
} history;

/* The lock is never held while a file or the driver is used. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static byteBuffer entries;
static history known;
static uint64_t communicators; /* how many the entries so far may name */
static uint64_t currentTime;
static bool hasGap; /* after the entries; nothing is added until they are taken */

/* Takes the lock, and reports whether entries may be added. *size is where they begin. */
static bool beginEntries(size_t *size) {
  pthread_mutex_lock(&mutex);
  *size = entries.size;
  if (entries.size > mostBytes) hasGap = true;
  return !hasGap;
}

static void endEntries(size_t sizeBefore) {
  if (entries.hasFailed) {
    bufferCut(&entries, sizeBefore);
    hasGap = true;
  }
  pthread_mutex_unlock(&mutex);
}

void callLogSetTime(uint64_t time) { currentTime = time; }

/* Jobs repeat their calls, so most are in a slot already. */
static uint8_t putInSlot(slot call) {
  uint8_t index = traceMix(traceMix(traceMix(0, call.communicator), call.traits), call.bytes) % traceSlots;
  slot *held = &known.slots[index];
  bool isHeld = held->communicator == call.communicator && held->traits == call.traits && held->bytes == call.bytes &&
                held->offered == call.offered;
  if (isHeld) return index;
  *held = call;
  bufferAddByte(&entries, traceEntrySlot);
  bufferAddNumber(&entries, index);
  bufferAddNumber(&entries, call.communicator);
  bufferAddNumber(&entries, call.traits);
  bufferAddNumber(&entries, call.bytes);
  bufferAddNumber(&entries, call.offered);
  return index;
}

static void addCall(const hookNote *call) {
  if (known.hostTime != currentTime) {
    bufferAddByte(&entries, traceEntryHostTime);
    bufferAddDifference(&entries, &known.hostTime, currentTime);
  }
  commTrace *trace = call->trace;
  if (trace->number >= communicators) communicators = trace->number + 1;
  slot alike = {trace->number, call->call.traits.word, call->call.bytes, call->call.offered};
  bufferAddByte(&entries, putInSlot(alike));
  bufferAddDifference(&entries, &known.group, call->call.group);
  if (call->call.traits.fields.kind == traceKindAsk) return;
  /* The note's number wraps around, and the log's does not. */
  uint64_t ahead =
      (call->number - trace->loggedNumber + commTraceNumbers / 2) % commTraceNumbers - commTraceNumbers / 2;
  bufferAddDifference(&entries, &trace->loggedNumber, trace->loggedNumber + ahead);
}

void callLogCall(const hookNote *call) {
  size_t size;
  if (beginEntries(&size)) addCall(call);
  endEntries(size);
}

static void addTimes(uint8_t entry, const commTrace *trace, uint32_t number, uint64_t start, uint64_t end) {
  size_t size;
  if (beginEntries(&size) && trace->number < communicators) {
    bufferAddByte(&entries, entry);
    bufferAddNumber(&entries, trace->number);
    bufferAddNumber(&entries, (trace->loggedNumber - number) % commTraceNumbers);
    if (entry != traceEntryDropped) bufferAddDifference(&entries, &known.gpuTime, start);
    if (entry == traceEntrySpan || entry == traceEntryPolled) bufferAddNumber(&entries, end - start);
  }
  endEntries(size);
}

void callLogStart(const commTrace *trace, uint32_t number, uint64_t start) {
  addTimes(traceEntryStart, trace, number, start, 0);
}

void callLogPolled(const commTrace *trace, uint32_t number, uint64_t start, uint64_t seenRunning) {
  addTimes(traceEntryPolled, trace, number, start, start + seenRunning);
}

void callLogSpan(const commTrace *trace, uint32_t number, uint64_t start, uint64_t end) {
  addTimes(traceEntrySpan, trace, number, start, end);
}

void callLogDropped(const commTrace *trace, uint32_t number) { addTimes(traceEntryDropped, trace, number, 0, 0); }

void callLogGap(void) {
  pthread_mutex_lock(&mutex);
  hasGap = true;
  pthread_mutex_unlock(&mutex);
}

void callLogTake(byteBuffer *to, bool endsSegment) {
  pthread_mutex_lock(&mutex);
  if (entries.size > 0 || hasGap || endsSegment) {
    size_t frame = bufferBeginFrame(to);
    bufferAddNumber(to, communicators);
    bufferAdd(to, entries.bytes, entries.size);
    if (hasGap) bufferAddByte(to, traceEntryGap);
    if (endsSegment) bufferAddByte(to, traceEntryEnd);
    if (hasGap || endsSegment) known = (history){0};
    hasGap = !bufferEndFrame(to, frame);
    bufferFree(&entries);
  }
  pthread_mutex_unlock(&mutex);
}
