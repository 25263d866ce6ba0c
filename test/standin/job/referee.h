/* Fails the job, with a line that has VIOLATION in it, where a real one would hang or compute wrongly. */
#ifndef STANDIN_REFEREE_H
#define STANDIN_REFEREE_H

#include "job.h"

/* Makes the memory that the ranks share. It comes before they are forked. */
void refereeOpen(void);

/* Checks a tuner's answer against the costs that it was offered. */
void refereeCheckAnswer(const jobCall *call, const float offered[numCells], callChoice answer);

/* Notes a launched collective. Rank 0 prints "switched" the first time that it runs a choice other than NCCL's. */
void refereeNote(int rank, const decidedCall *launched);

/* Waits for all ranks to end the step, and compares what they launched in it. */
void refereeEndStep(int rank);

#endif
