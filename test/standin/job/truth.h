/* What NCCL chooses by itself, and what a choice costs. main.c has the summary. */
#ifndef STANDIN_TRUTH_H
#define STANDIN_TRUTH_H

#include "job.h"

/* The calls in a step, and its time with NCCL's own choices. */
enum { activationCalls = 4, gradientCalls = 2, stepMicros = 20000 };

/* A kernel's time, and the time from its start to the next one's, which includes the computing between them. */
typedef struct {
  double kernelMicros;
  double slotMicros;
} callTiming;

callChoice ownChoice(const jobCall *call);
callTiming timingOf(const jobCall *call, callChoice choice);

/* Returns the share of the step's time that a choice adds, for one call. */
double addedShare(const jobCall *call, callChoice choice);

/* Returns the factor by which NCCL's settings stretch every step. */
double settingsFactor(void);

#endif
