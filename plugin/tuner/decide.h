/* The call that NCCL makes for each collective. */
#ifndef DECIDE_H
#define DECIDE_H

#include "communicator.h"

/* NCCL's getCollInfo. It never enters Go. It fails only if a base tuner does, or if a steered rank cannot know what
 * the other ranks choose. */
abiGetCollInfoV4 decideCall;

/* Chooses the quickest way that serves a communicator, once that is complete. */
void decideChoosePath(communicator *comm);

#endif
