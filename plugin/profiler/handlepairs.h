/* NCCL keeps one handle for an event, and two profilers may each have given it one. A pair stands for both.
 *
 * NCCL hands handles back as parents long after their events have ended, so a pair is never freed. It is overwritten
 * once many later ones have been made, and then stands for nothing. */
#ifndef HANDLEPAIRS_H
#define HANDLEPAIRS_H

#include <stdbool.h>

typedef struct {
  void *ours, *bases;
} handlePair;

/* Returns the handle for NCCL. Where we have none, that is the base's own, which other processes may be shown.
 * A pair that lasts is for a call in a CUDA graph, whose replays can come at any time. */
void *handlePairJoin(handlePair pair, bool lasts);

handlePair handlePairSplit(void *handle);

#endif
