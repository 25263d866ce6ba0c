/* NCCL's own times of a communicator's channels, and which of them to believe. They serve where there is no CUDA
 * driver, and to see the replays of graphs. One thread of NCCL's reports them all. */
#ifndef CHANNELTIMES_H
#define CHANNELTIMES_H

#include "nccl_profiler_abi.h"

/* A channel can start a few operations before NCCL reports the end of the first, and can be 64 ahead of another. */
enum { channelTimesOpenRuns = 8 * abiMaxChannels, channelTimesOpenOps = 256 };

/* One channel's part of an op or a transfer, from its start to its end. */
typedef struct {
  struct commTrace *owner; /* NULL while it is free */
  uint64_t ticket;         /* a commTraceTicket, or 0 for a transfer that has none */
  uint64_t start;
  uint8_t channel;
  bool isTransfer;
} channelRun;

/* The latest credible run of a channel. */
typedef struct {
  uint64_t start, end, group;
  bool wasTransfer;
  bool lags;         /* NCCL reports earlier operations' times for it */
  uint8_t backwards; /* how many runs in a row have started before this one's end */
} channelHistory;

/* What the channels of an op or a transfer have reported so far. */
typedef struct {
  uint64_t ticket, start, end;
  unsigned endedChannels;
  bool isDropped;
} openOp;

typedef struct {
  channelRun runs[channelTimesOpenRuns];
  unsigned lastRun;
  channelHistory channels[abiMaxChannels];
  openOp ops[channelTimesOpenOps]; /* by their number, modulo the length */

  /* NVIDIA's NCCL loses count at a transfer or a broadcast, and then gives ops each other's times, which look right.
   * The hooks set isOutOfStep at such a call, if losesCount is set. */
  bool losesCount, isOutOfStep;
  uint64_t latestTransfer; /* its ticket */
} channelTimes;

/* Returns NULL if too many runs are open, or there is no such channel. */
channelRun *channelTimesStart(struct commTrace *trace, uint64_t ticket, bool isTransfer, const abiKernelCh *event);
void channelTimesEnd(channelRun *run, uint64_t end);

#endif
