/* Plays a whole collective to a profiler and a tuner, as NCCL does. The test host and the benchmark share it. */
#ifndef TEST_PLAY_H
#define TEST_PLAY_H

#include "fakes/cuda.h"
#include "nccl_profiler_abi.h"
#include "tuner.h"

typedef struct {
  const abiProfilerV5 *profiler;
  void *context;
  const loadedTuner *tuner;
  void *tunerContext;
  fakeStream *stream; /* or NULL */
} player;

static inline void *playStart(const player *rank, abiEvent event) {
  void *handle;
  rank->profiler->startEvent(rank->context, &handle, &event);
  return handle;
}

static inline void playStop(const player *rank, void *handle) {
  if (handle) rank->profiler->stopEvent(handle);
}

/* Queues a kernel that runs from one time to another. */
static inline void playKernel(const player *rank, void *group, uint64_t start, uint64_t end) {
  fakeStream *stream = rank->stream;
  if (stream) stream->queuedNanos = start;
  void *launch = playStart(rank, (abiEvent){.type = abiEventKernelLaunch, .parent = group, .kernelLaunch = {stream}});
  if (stream) {
    stream->queuedNanos = end;
    stream->endsInKernel = true;
  }
  playStop(rank, launch);
  if (stream) stream->endsInKernel = false;
}

static inline void playAllreduce(const player *rank, size_t floats, int channels, uint64_t start, uint64_t end) {
  void *group = playStart(rank, (abiEvent){.type = abiEventGroupApi});
  abiCollApi api = {.collective = "AllReduce", .count = floats, .dataType = "ncclFloat32"};
  void *call = playStart(rank, (abiEvent){.type = abiEventCollApi, .parent = group, .collApi = api});
  playStop(rank, call);

  float costs[numCells];
  offerRingAndTree(costs, allreduce);
  int chosenChannels = 0;
  tunerAsk(rank->tuner, rank->tunerContext, allreduce, floats * sizeof(float), 1, costs, abiNumAlgorithms,
           abiNumProtocols, 0, &chosenChannels);

  playKernel(rank, group, start, end);
  abiColl coll = {.collective = api.collective, .count = floats, .dataType = api.dataType,
                  .channels = channels, .algorithm = "RING", .protocol = "SIMPLE"};
  void *op = playStart(rank, (abiEvent){.type = abiEventColl, .parent = call, .coll = coll});
  playStop(rank, op);
  playStop(rank, group);

  for (int channel = 0; channel < channels; channel++) {
    void *run = playStart(rank, (abiEvent){.type = abiEventKernelCh, .parent = op, .kernelCh = {channel, start}});
    if (run) rank->profiler->recordEventState(run, abiStateKernelChStop, &(abiEventState){end});
    playStop(rank, run);
  }
}

#endif
