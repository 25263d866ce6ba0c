#include "waits.h"

#include "atomics.h"

enum { nanosBits = 40 };

void waitsAdd(waits *all, uint64_t launch, uint64_t start, uint64_t nanos) {
  if (all->lastLaunch > 0 && launch > all->lastLaunch && start > all->lastStart && nanos >> nanosBits == 0) {
    __auto_type sample = &all->samples[all->taken % waitsRoom];
    STORE(sample->nanosPerLaunch, (start - all->lastStart) / (launch - all->lastLaunch));
    STORE(sample->launchAndNanos, launch << nanosBits | nanos);
    __atomic_store_n(&all->taken, all->taken + 1, __ATOMIC_RELEASE);
  }
  all->lastLaunch = launch;
  all->lastStart = start;
}

void waitsEncode(const waits *all, byteBuffer *to) {
  uint64_t taken = __atomic_load_n(&all->taken, __ATOMIC_ACQUIRE), count = taken < waitsRoom ? taken : waitsRoom;
  bufferAddNumber(to, count);
  for (uint64_t i = 0; i < count; i++) {
    uint64_t both = LOAD(all->samples[i].launchAndNanos);
    bufferAddNumber(to, both >> nanosBits);
    bufferAddNumber(to, both & ((UINT64_C(1) << nanosBits) - 1));
    bufferAddNumber(to, LOAD(all->samples[i].nanosPerLaunch));
  }
}
