/* The GPU's times of a communicator's channels, and which of them to believe. One thread of NCCL's reports them all. */
#ifndef TIMING_H
#define TIMING_H

#include "nccl_profiler_abi.h"
#include "tracer.h"

/* A channel can start a few operations before NCCL reports the end of the first. */
enum { timingMaxOpenRuns = 8 * abiMaxChannels };

/* Stands for the position of a send or a receive, which has no record. */
#define TIMING_TRANSFER UINT64_MAX

/* One channel's part of an operation, from its start to its end. */
typedef struct {
  struct profiler *owner; /* NULL while it is free */
  uint64_t position, start;
  uint8_t channel;
} channelRun;

/* The latest credible run of a channel. */
typedef struct {
  uint64_t start, end, group;
  bool wasTransfer;
  bool lags;         /* NCCL reports earlier operations' times for it */
  uint8_t backwards; /* how many runs in a row have started before this one's end */
} channelHistory;

typedef struct {
  channelRun runs[timingMaxOpenRuns];
  unsigned lastRun;
  channelHistory channels[abiMaxChannels];
} timingState;

/* Returns NULL if too many runs are open, or there is no such channel. */
channelRun *timingStart(struct profiler *prof, uint64_t position, const abiKernelCh *event);
void timingEnd(channelRun *run, uint64_t end);

#endif
