#include "tracer.h"

/* How many slots of the ring, or of the totals, an op tries. Both bound the time that it can take. */
enum { maxRingAttempts = 4, maxTotalAttempts = 64 };

static uint64_t stampOf(uint64_t position, int state) { return position << traceStateBits | state; }
static int highestBit(uint64_t number) { return 63 - __builtin_clzll(number | 1); }

static traceRecord *slotAt(tracer *trace, uint64_t position) {
  traceRecord *ring = (traceRecord *)(trace->tables + 1);
  return &ring[position % trace->capacity];
}

/* Gives a slot a new stamp, unless another thread is at work in it or has stamped it since. */
static bool takeSlot(traceRecord *slot, uint64_t found, uint64_t stamp) {
  int state = found & ((1 << traceStateBits) - 1);
  if (state == traceWriting || state == traceTiming) return false;
  return __atomic_compare_exchange_n(&slot->stamp, &found, stamp, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static uint32_t checkOf(uint64_t position, const traceRecord *record) {
  uint64_t hash = traceMix(0, position);
  hash = traceMix(hash, record->group);
  hash = traceMix(hash, record->bytes);
  hash = traceMix(hash, record->traits.word);
  return traceMix(hash, record->offered);
}

uint64_t tracerAdd(tracer *trace, const traceRecord *record) {
  uint64_t position = 0;
  for (int attempt = 0; attempt < maxRingAttempts; attempt++) {
    position = __atomic_fetch_add(&trace->tables->header.records, 1, __ATOMIC_RELAXED);
    if (trace->keepsFirst && position >= trace->capacity) break;
    traceRecord *slot = slotAt(trace, position);
    if (!takeSlot(slot, __atomic_load_n(&slot->stamp, __ATOMIC_RELAXED), stampOf(position, traceWriting))) continue;
    slot->group = record->group;
    slot->bytes = record->bytes;
    slot->traits = record->traits;
    slot->offered = record->offered;
    slot->check = checkOf(position, record);
    slot->total = record->total;
    slot->start = slot->end = 0;
    slot->endedChannels = slot->isDropped = 0;
    __atomic_store_n(&slot->stamp, stampOf(position, traceWritten), __ATOMIC_RELEASE);
    break;
  }
  return position;
}

/* Returns the index of the total that has a key, which it makes if need be, or traceTotals if there is no room. */
static uint16_t findTotal(tracer *trace, uint64_t key) {
  uint64_t hash = traceMix(traceMix(0, key), 0);
  for (int attempt = 0; attempt < maxTotalAttempts; attempt++) {
    uint16_t index = (hash + attempt) % traceTotals;
    uint64_t *stored = &trace->tables->totals[index].key;
    uint64_t found = __atomic_load_n(stored, __ATOMIC_RELAXED);
    bool isNew = !found && __atomic_compare_exchange_n(stored, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    if (isNew || found == key) return index;
  }
  return traceTotals;
}

static void raiseTo(uint64_t *maximum, uint64_t value) {
  uint64_t found = __atomic_load_n(maximum, __ATOMIC_RELAXED);
  while (found < value) {
    if (__atomic_compare_exchange_n(maximum, &found, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
  }
}

/* A graph's replays are reported on another thread than the job's own launches, so these additions are atomic. */
uint64_t tracerAddOp(tracer *trace, uint64_t group, uint64_t bytes, traceTraits traits) {
  traceTraits key = traits;
  key.fields.isReplayed = false;
  key.fields.sizeBit = highestBit(bytes);
  traceRecord op = {.group = group, .bytes = bytes, .traits = traits, .total = findTotal(trace, key.word)};
  if (op.total < traceTotals) {
    traceTotal *total = &trace->tables->totals[op.total];
    raiseTo(&total->invertedSmallest, ~bytes);
    raiseTo(&total->largest, bytes);
    __atomic_fetch_add(&total->bytes, bytes, __ATOMIC_RELAXED);
    if (traits.fields.isReplayed) __atomic_fetch_add(&total->replays, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&total->calls, 1, __ATOMIC_RELEASE);
  } else {
    __atomic_fetch_add(&trace->tables->header.opsWithoutTotal, 1, __ATOMIC_RELAXED);
  }
  return tracerAdd(trace, &op);
}

traceRecord *tracerHoldOp(tracer *trace, uint64_t position) {
  traceRecord *slot = slotAt(trace, position);
  uint64_t found = __atomic_load_n(&slot->stamp, __ATOMIC_RELAXED);
  bool isThere = found == stampOf(position, traceWritten) || found == stampOf(position, traceEnded);
  return isThere && takeSlot(slot, found, stampOf(position, traceTiming)) ? slot : NULL;
}

static bool hasEnded(const traceRecord *op) {
  return op->endedChannels > 0 && op->endedChannels >= op->traits.fields.channels;
}

/* Counts an op's times with a sign of 1, and takes them back with -1. */
static void countTimes(tracer *trace, const traceRecord *op, int64_t sign) {
  if (op->isDropped) {
    tracerRaise(&trace->tables->header.droppedTimes, sign);
  } else if (op->total < traceTotals) {
    traceTotal *total = &trace->tables->totals[op->total];
    tracerRaise(&total->nanos, sign * (op->end - op->start));
    tracerRaise(&total->timedCalls, sign);
  }
}

void tracerEndChannel(tracer *trace, traceRecord *op, uint64_t position, uint64_t start, uint64_t end,
                      bool isCredible) {
  /* NCCL gives no channel count for CollNet. Such an op ends with its first channel, and each later one corrects it. */
  if (hasEnded(op)) countTimes(trace, op, -1);
  if (op->endedChannels == 0 || start < op->start) op->start = start;
  if (end > op->end) op->end = end;
  if (op->endedChannels < UINT8_MAX) op->endedChannels++;
  if (!isCredible) op->isDropped = true;
  if (op->isDropped) op->start = op->end = 0;

  int state = traceWritten;
  if (hasEnded(op)) {
    countTimes(trace, op, 1);
    op->timesCheck = traceMix(traceMix(traceMix(0, position), op->start), op->end);
    state = traceEnded;
  }
  __atomic_store_n(&op->stamp, stampOf(position, state), __ATOMIC_RELEASE);
}

void tracerSetLaunched(tracer *trace, uint64_t groups, uint64_t hash) {
  int excessBits = highestBit(groups) + 1 - traceCheckpointBits;
  int shift = excessBits > 0 ? excessBits : 0;
  uint64_t leadingBits = groups >> shift;
  if (leadingBits << shift == groups) {
    const int perDoubling = 1 << (traceCheckpointBits - 1);
    trace->tables->checkpoints[shift * perDoubling + leadingBits] = hash | 1; /* 0 means none */
  }
  __atomic_store_n(&trace->tables->header.launchedGroups, groups, __ATOMIC_RELEASE);
}
