#include "checkpoints.h"

#include <sched.h>
#include <string.h>

#include "atomics.h"
#include "hostclock.h"

enum { mostAttempts = 1000 };

void checkpointsSet(checkpoints *all, uint64_t groups, uint64_t hash) {
  int power = __builtin_ctzll(groups);
  uint64_t oddFactor = groups >> power;
  checkpoint latest = {.groups = groups, .time = hostTime(), .hash = hash};

  RAISE(all->version, 1);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  all->groups = groups;
  all->kept[2 * power + oddFactor / 2 % 2] = latest;
  all->recent[groups % checkpointsRecent] = hash;
  __atomic_store_n(&all->version, all->version + 1, __ATOMIC_RELEASE);
}

bool checkpointsCopy(const checkpoints *all, checkpoints *copy) {
  for (int attempt = 0; attempt < mostAttempts; attempt++) {
    uint64_t version = __atomic_load_n(&all->version, __ATOMIC_ACQUIRE);
    memcpy(copy, all, sizeof *copy);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (version % 2 == 0 && version == LOAD(all->version)) return true;
    sched_yield();
  }
  return false;
}

void checkpointsEncode(const checkpoints *copy, bool withRecent, byteBuffer *to) {
  int used = 0;
  for (int i = 0; i < checkpointsKept; i++) used += copy->kept[i].groups != 0;
  bufferAddNumber(to, used);
  for (int i = 0; i < checkpointsKept; i++) {
    if (copy->kept[i].groups == 0) continue;
    bufferAddNumber(to, copy->kept[i].groups);
    bufferAddNumber(to, copy->kept[i].hash);
    bufferAddNumber(to, copy->kept[i].time);
  }

  uint64_t recent = copy->groups < checkpointsRecent ? copy->groups : checkpointsRecent;
  if (!withRecent) recent = 0;
  bufferAddNumber(to, recent);
  for (uint64_t groups = copy->groups - recent + 1; groups <= copy->groups; groups++) {
    bufferAddByte(to, copy->recent[groups % checkpointsRecent]);
  }
}
