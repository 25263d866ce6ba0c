/* The variables that change the stand-in job. A switch is on if its variable is set. */
#ifndef STANDIN_VARIANT_H
#define STANDIN_VARIANT_H

#include <stdbool.h>
#include <stdint.h>

enum { none = -1 };

typedef struct {
  long steps;         /* STANDIN_STEPS: end after so many, print the true gain and the throughput, and exit 0 */
  long paceMicros;    /* STANDIN_PACE_MICROS: how long the host sleeps in each step */
  long clockRate;     /* STANDIN_CLOCK_RATE: everything takes so many times as long on the GPU's clock */
  uint64_t seed;      /* STANDIN_SEED, mixed with the pin and the launch, so that each meets noise of its own */
  int release;        /* STANDIN_RELEASE: NCCL's, as ncclGetVersion gives it. */
  int maxCtas;        /* NCCL_MAX_CTAS: more than 16 make every step 5% longer */
  int crashCell;      /* STANDIN_CRASH_IN: a cell, such as tree/ll128, whose kernel kills rank 0 */
  int hangCell;       /* STANDIN_HANG_IN: a cell whose kernel never ends */
  int fatalCell;      /* STANDIN_DIE_AT: a cell that kills a rank the moment that it is chosen */
  int optInCell;      /* STANDIN_OPT_IN: a cell with the cost by which NCCL marks it as opt-in */
  int nestingRank;    /* STANDIN_NESTING_RANK: the gradients are one group, in which this rank has an inner one */
  int uncountedRank;  /* STANDIN_UNCOUNTED_RANK: a rank whose NCCL reports no launch of a collective */
  int bareRank;       /* STANDIN_BARE_RANK: a rank that gets no variables */
  int unmountedRank;  /* STANDIN_UNMOUNTED_RANK: a rank that has the variables, and not the folder */
  int slowRank;       /* STANDIN_SLOW_RANK: a rank that arrives late at every collective */
  long eventsStopAt;  /* STANDIN_EVENTS_STOP_AT: the step from which the last rank's NCCL reports nothing */
  long gradientMiB;   /* STANDIN_GRADIENT_MIB: another size makes it another model */
  int ungroupedRank;  /* STANDIN_UNGROUPED_RANK: a rank that launches alone what the others group */
  long ungroupedFrom; /* STANDIN_UNGROUPED_FROM: the step from which it does so */
  bool noGain;        /* STANDIN_NO_GAIN: what would be faster is only as fast */
  bool broadcasts;    /* STANDIN_BROADCASTS: each step has two, and rank 0 sends in the group of one */
  bool graph;         /* STANDIN_GRAPH: one step is captured, and replayed from then on */
  bool randomCalls;   /* STANDIN_RANDOM_CALLS: there is no steady step */
  bool varyingSizes;  /* STANDIN_VARYING_SIZES: activations have 1.5 to 2.5 MiB, and take the same time */
  bool fp8;           /* STANDIN_FP8: gradients are fp8, so NCCL chooses tree/simple, and only Ring beats that */
  bool sharedId;      /* STANDIN_SHARED_ID: all communicators have one ID, as under NCCL_COMM_ID */
  bool noDriver;      /* STANDIN_NO_DRIVER: the fake CUDA driver is not loaded, so NCCL's times must serve */
  bool staleTimes;    /* STANDIN_STALE_TIMES: most of NCCL's times are a second old */
} jobVariant;

extern jobVariant variant;

void variantRead(void);

#endif
