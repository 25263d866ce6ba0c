#include "hookqueue.h"

#include <stddef.h>

#include "atomics.h"

/* A job makes at most some 100,000 notes a second, and the collector comes a hundred times in that.
 * The memory is never touched in a process that is not timed. */
enum { queueLength = 1 << 16, cacheLine = 64 };

static struct {
  uint64_t published; /* the note's position plus 1 */
  uint64_t lostBefore;
  hookNote contents;
} slots[queueLength];

static _Alignas(cacheLine) struct {
  uint64_t position, lost;
} putting, taking;

bool hookQueuePut(const hookNote *added) {
  uint64_t position = LOAD(putting.position);
  do {
    /* The position may be stale, and then behind the taker's. */
    int64_t waiting = position - __atomic_load_n(&taking.position, __ATOMIC_ACQUIRE);
    if (waiting >= queueLength) {
      ADD(putting.lost, 1);
      return false;
    }
  } while (!__atomic_compare_exchange_n(&putting.position, &position, position + 1, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  size_t index = position % queueLength;
  slots[index].contents = *added;
  slots[index].lostBefore = LOAD(putting.lost);
  __atomic_store_n(&slots[index].published, position + 1, __ATOMIC_RELEASE);
  return true;
}

bool hookQueueTake(hookNote *taken, bool *followsLoss) {
  size_t index = taking.position % queueLength;
  if (__atomic_load_n(&slots[index].published, __ATOMIC_ACQUIRE) != taking.position + 1) return false;
  *taken = slots[index].contents;
  *followsLoss = slots[index].lostBefore > taking.lost;
  if (*followsLoss) taking.lost = slots[index].lostBefore;
  __atomic_store_n(&taking.position, taking.position + 1, __ATOMIC_RELEASE);
  return true;
}

uint64_t hookQueueWaiting(void) { return LOAD(putting.position) - taking.position; }
