#include "totals.h"

#include "atomics.h"

/* How many places a call tries, which bounds the time that it can take. */
enum { mostAttempts = 64 };

/* Returns the index of the total that has a key, which it makes if need be. */
static uint16_t find(totals *all, uint64_t key) {
  uint64_t hash = traceMix(traceMix(0, key), 0);
  for (int attempt = 0; attempt < mostAttempts; attempt++) {
    uint16_t index = (hash + attempt) % totalsRoom;
    uint64_t *stored = &all->sums[index].key;
    uint64_t found = LOAD(*stored);
    bool isNew = !found && __atomic_compare_exchange_n(stored, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    if (isNew || found == key) return index;
  }
  return totalsRoom;
}

static void raiseTo(uint64_t *maximum, uint64_t value) {
  uint64_t found = LOAD(*maximum);
  while (found < value) {
    if (__atomic_compare_exchange_n(maximum, &found, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
  }
}

uint16_t totalsAddCall(totals *all, traceTraits traits, uint64_t bytes) {
  traceTraits key = traits;
  key.fields.isReplayed = false;
  key.fields.sizeBit = traceSizeBit(bytes);
  uint16_t index = find(all, key.word);
  if (index == totalsRoom) {
    ADD(all->callsWithoutRoom, 1);
    return index;
  }
  total *sum = &all->sums[index];
  raiseTo(&sum->invertedSmallest, ~bytes);
  raiseTo(&sum->largest, bytes);
  ADD(sum->bytes, bytes);
  if (traits.fields.isReplayed) ADD(sum->replays, 1);
  __atomic_fetch_add(&sum->calls, 1, __ATOMIC_RELEASE);
  return index;
}

void totalsAddTime(totals *all, uint16_t index, uint64_t nanos, int64_t calls) {
  if (index >= totalsRoom) return;
  total *sum = &all->sums[index];
  RAISE(sum->nanos, calls * nanos);
  RAISE(sum->timedCalls, calls);
  if (nanos > 0) RAISE(sum->samples, calls < 0 ? -1 : 1);
}

void totalsEncode(const totals *all, byteBuffer *to) {
  /* More can come into use meanwhile, so the list is settled before its length is written. */
  uint16_t used[totalsRoom];
  int count = 0;
  for (int index = 0; index < totalsRoom; index++) {
    if (__atomic_load_n(&all->sums[index].calls, __ATOMIC_ACQUIRE) > 0) used[count++] = index;
  }
  bufferAddNumber(to, count);
  for (int i = 0; i < count; i++) {
    const total *sum = &all->sums[used[i]];
    bufferAddNumber(to, LOAD(sum->key));
    bufferAddNumber(to, ~LOAD(sum->invertedSmallest));
    bufferAddNumber(to, LOAD(sum->largest));
    bufferAddNumber(to, LOAD(sum->bytes));
    bufferAddNumber(to, LOAD(sum->calls));
    bufferAddNumber(to, LOAD(sum->replays));
    bufferAddNumber(to, LOAD(sum->nanos));
    bufferAddNumber(to, LOAD(sum->timedCalls));
    bufferAddNumber(to, LOAD(sum->samples));
  }
}
