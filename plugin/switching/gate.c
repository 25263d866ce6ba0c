#include "gate.h"

void gateBeginCounting(gate *own) {
  RAISE(own->version, 1);
  __atomic_thread_fence(__ATOMIC_RELEASE);
}

void gateCount(gate *own, int collective, uint64_t bytes, uint64_t calls) {
  RAISE(own->launched, calls);
  RAISE(own->tally[collective][traceSizeBucket(bytes)], calls);
}

void gateEndCounting(gate *own, uint64_t group) {
  STORE(own->countedGroup, group);
  __atomic_store_n(&own->version, own->version + 1, __ATOMIC_RELEASE);
}

uint64_t gateTallyOf(const gate *own, const planCalls *calls) {
  uint64_t launched = 0;
  for (int size = traceSizeBucket(calls->min); size <= traceSizeBucket(calls->max); size++) {
    launched += own->tally[calls->collective][size];
  }
  return launched;
}

/* Finds the latest committed barrier up to a count. It wins even over an older one that lies further on. */
static bool findBarrier(const gate *own, uint64_t count, const barrier **current) {
  for (const barrier *next = __atomic_load_n(&own->newest, __ATOMIC_SEQ_CST); next != *current; next = next->older) {
    outcomeKind found = next->at <= count ? outcomeAwait(next->outcome) : outcomeAbort;
    if (found == outcomeCommit) *current = next;
    if (found != outcomeAbort) return found == outcomeCommit;
  }
  return true;
}

bool gatePass(gate *own, const barrier **current) {
  __atomic_store_n(&own->undecided, own->launched + 1, __ATOMIC_SEQ_CST);
  return findBarrier(own, own->launched, current);
}

bool gateClose(gate *own, const barrier *current) {
  __atomic_store_n(&own->undecided, gateIsClosed, __ATOMIC_SEQ_CST);
  const barrier *last = current;
  return findBarrier(own, gateIsClosed, &last) && last == current;
}

bool gateOffer(gate *own, barrier *offered) {
  static const barrier *lastOffered;
  offered->offeredBefore = lastOffered;
  lastOffered = offered;

  /* A job can have many switches that were aborted, and every group would look at them all. */
  offered->older = own->newest;
  if (offered->older && LOAD(offered->older->outcome->known) == outcomeAbort) offered->older = offered->older->older;

  __atomic_store_n(&own->newest, offered, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&own->undecided, __ATOMIC_SEQ_CST) > offered->at) return false;
  STORE(own->accepted, offered->outcome->number);
  return true;
}

static void encodeCounts(const gate *own, bool withTally, byteBuffer *to) {
  bufferAddNumber(to, LOAD(own->launched));
  bufferAddNumber(to, LOAD(own->countedGroup));

  byteBuffer buckets = {0};
  uint64_t used = 0;
  for (int collective = 0; collective < abiNumCollectives && withTally; collective++) {
    for (int size = 0; size < traceSizeBuckets; size++) {
      uint64_t launched = LOAD(own->tally[collective][size]);
      if (launched == 0) continue;
      used++;
      bufferAddNumber(&buckets, collective);
      bufferAddNumber(&buckets, size);
      bufferAddNumber(&buckets, launched);
    }
  }
  bufferAddNumber(to, used);
  bufferAdd(to, buckets.bytes, buckets.size);
  to->hasFailed |= buckets.hasFailed;
  bufferFree(&buckets);
}

void gateEncode(const gate *own, bool withTally, byteBuffer *to) {
  /* Counts that will not hold still are off by a group, which only shifts a schedule. */
  enum { mostAttempts = 100 };

  bufferAddNumber(to, LOAD(own->accepted));
  size_t start = to->size;
  for (int attempt = 1;; attempt++) {
    uint64_t version = __atomic_load_n(&own->version, __ATOMIC_ACQUIRE);
    encodeCounts(own, withTally, to);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if ((version % 2 == 0 && version == LOAD(own->version)) || to->hasFailed || attempt == mostAttempts) return;
    bufferCut(to, start);
  }
}
