/* The hash of all that a communicator has launched, at some counts of groups: the evidence that its ranks agree.
 *
 * Ranks report at different moments, and can be compared only at a count that all of them still hold. So each keeps
 * the latest two odd multiples of every power of two. Ranks that are d groups apart then share a count within d of
 * the slower one's, in a few hundred bytes.
 *
 * A rank that goes wrong can stop at once while its peers run ahead. To compare its very last groups, each rank also
 * keeps one byte of the hash for as many groups as CUDA lets a host queue. */
#ifndef CHECKPOINTS_H
#define CHECKPOINTS_H

#include "profiler/buffer.h"

enum { checkpointsKept = 2 * 64, checkpointsRecent = 1024 };

typedef struct {
  uint64_t groups, time; /* groups is 0 if it is unused */
  uint32_t hash;
} checkpoint;

typedef struct {
  uint64_t version; /* odd during a change */
  uint64_t groups;
  checkpoint kept[checkpointsKept];
  uint8_t recent[checkpointsRecent]; /* by the count of groups, modulo its length */
} checkpoints;

/* One thread at a time calls this, and it never waits. */
void checkpointsSet(checkpoints *all, uint64_t groups, uint64_t hash);

/* Any thread may take a copy. It returns false if the checkpoints would not hold still. */
bool checkpointsCopy(const checkpoints *all, checkpoints *copy);

void checkpointsEncode(const checkpoints *copy, bool withRecent, byteBuffer *to);

#endif
