#include "gate.h"

uint64_t gateTallyOf(const gate *own, const trialCalls *calls) {
  uint64_t launched = 0;
  for (int size = traceSizeBucket(calls->min); size <= traceSizeBucket(calls->max); size++) {
    launched += own->tally[calls->collective][size];
  }
  return launched;
}

const barrier *gatePass(gate *own, const barrier *current) {
  uint64_t count = own->launched;
  __atomic_store_n(&own->undecided, count + 1, __ATOMIC_SEQ_CST);
  /* The latest switch wins, even over one whose barrier lies further on. */
  for (const barrier *next = __atomic_load_n(&own->newest, __ATOMIC_SEQ_CST); next != current; next = next->older) {
    if (next->at <= count && outcomeSettle(next->outcome) == outcomeCommit) return next;
  }
  return current;
}

bool gateOffer(gate *own, barrier *offered) {
  static const barrier *lastOffered;
  offered->offeredBefore = lastOffered;
  lastOffered = offered;

  /* A launch can have many switches that were aborted, and every group would look at them all. */
  offered->older = own->newest;
  if (offered->older && LOAD(offered->older->outcome->known) == outcomeAbort) offered->older = offered->older->older;

  __atomic_store_n(&own->newest, offered, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&own->undecided, __ATOMIC_SEQ_CST) > offered->at) return false;
  STORE(own->accepted, offered->outcome->number);
  return true;
}

void gateEncode(const gate *own, bool withTally, byteBuffer *to) {
  bufferAddNumber(to, LOAD(own->accepted));
  bufferAddNumber(to, LOAD(own->launched));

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
