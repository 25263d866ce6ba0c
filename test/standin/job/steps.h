/* What a rank of the stand-in job does. */
#ifndef STANDIN_STEPS_H
#define STANDIN_STEPS_H

#include <stdint.h>

/* The launch's ID is random, and equal on all its ranks. */
void runRank(int rank, uint64_t launchId);

#endif
