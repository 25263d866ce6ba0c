/* Our declarations of the parts of NCCL's profiler ABI, version 5, that we use. Only layouts and values are NCCL's. */
#ifndef NCCL_PROFILER_ABI_H
#define NCCL_PROFILER_ABI_H

#include <stdbool.h>

#include "nccl_tuner_abi.h"

/* An event's type, which is also its bit in the mask. */
enum {
  abiEventColl = 0x2,           /* a collective is handed to the GPU, also at each replay of a graph */
  abiEventP2p = 0x4,            /* the same for a send or a receive */
  abiEventKernelCh = 0x40,      /* the GPU runs one channel of either */
  abiEventGroupApi = 0x100,     /* the job calls the first operation of a group */
  abiEventCollApi = 0x200,      /* the job calls a collective */
  abiEventP2pApi = 0x400,       /* the job calls a send or a receive */
  abiEventKernelLaunch = 0x800, /* a kernel is launched or captured */
};

/* The state in which a KernelCh event reports its end. */
enum { abiStateKernelChStop = 22 };

/* NCCL has up to 64, and RCCL this many. */
enum { abiMaxChannels = 128 };

typedef struct {
  const char *collective;
  size_t count;
  const char *dataType;
  int root;
  void *stream;
  bool isCaptured;
} abiCollApi;

typedef struct {
  const char *direction; /* Send or Recv, also within an all-to-all, a gather or a scatter */
  size_t count;
  const char *dataType;
  void *stream;
  bool isCaptured;
} abiP2pApi;

typedef struct {
  void *stream;
} abiKernelLaunch;

typedef struct {
  uint64_t sequence;
  const char *collective;
  const void *source;
  void *destination;
  size_t count;
  int root;
  const char *dataType;
  uint8_t channels, warps;
  const char *algorithm, *protocol;
  void *legacyGroup;
} abiColl;

typedef struct {
  uint8_t channel;
  uint64_t gpuNanos;
} abiKernelCh;

typedef struct {
  uint64_t type;
  void *parent; /* the handle that the profiler gave to another event */
  int rank;
  union {
    abiCollApi collApi;
    abiP2pApi p2pApi;
    abiKernelLaunch kernelLaunch;
    abiColl coll;
    abiKernelCh kernelCh;
  };
} abiEvent;

/* What comes with abiStateKernelChStop. */
typedef struct {
  uint64_t gpuNanos;
} abiEventState;

typedef int abiProfilerInit(void **context, uint64_t commId, int *mask, const char *commName, int nodes, int ranks,
                            int rank, abiLogger logger);
typedef int abiStartEvent(void *context, void **handle, abiEvent *event);
typedef int abiStopEvent(void *handle);
typedef int abiRecordEventState(void *handle, int state, abiEventState *details);

typedef struct {
  const char *name;
  abiProfilerInit *init;
  abiStartEvent *startEvent;
  abiStopEvent *stopEvent;
  abiRecordEventState *recordEventState;
  abiFinalize *finalize;
} abiProfilerV5;

#endif
