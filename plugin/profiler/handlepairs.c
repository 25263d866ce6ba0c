#include "handlepairs.h"

#include <stddef.h>
#include <stdint.h>

#include "atomics.h"

/* A host is some thousand launches ahead of its GPU at most. Pages that are never used take no memory. */
enum { passingRoom = 1 << 17, lastingRoom = 1 << 20 };

/* A joined handle has a mark that no address has, then a bit for whether it lasts, and then its number. */
enum { markShift = 48, mark = 0xa5c3, lastsShift = markShift - 1 };

typedef struct {
  uint64_t handle;
  handlePair pair;
} slot;

static slot passing[passingRoom], lasting[lastingRoom];

static slot *slotOf(uint64_t handle) {
  return handle >> lastsShift & 1 ? &lasting[handle % lastingRoom] : &passing[handle % passingRoom];
}

void *handlePairJoin(handlePair pair, bool lasts) {
  static uint64_t made[2];
  if (!pair.ours) return pair.bases;
  uint64_t number = ADD(made[lasts], 1) & ((UINT64_C(1) << lastsShift) - 1);
  uint64_t handle = (uint64_t)mark << markShift | (uint64_t)lasts << lastsShift | number;
  slot *own = slotOf(handle);
  STORE(own->handle, 0);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  STORE(own->pair.ours, pair.ours);
  STORE(own->pair.bases, pair.bases);
  __atomic_store_n(&own->handle, handle, __ATOMIC_RELEASE);
  return (void *)(uintptr_t)handle;
}

handlePair handlePairSplit(void *joined) {
  uint64_t handle = (uintptr_t)joined;
  if (handle >> markShift != mark) return (handlePair){.bases = joined};
  slot *own = slotOf(handle);
  handlePair pair = {LOAD(own->pair.ours), LOAD(own->pair.bases)};
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return LOAD(own->handle) == handle ? pair : (handlePair){NULL, NULL};
}
