/* Our declarations of the parts of NCCL's profiler ABI, versions 4 and 5, that we use.
 * Only layouts and values are NCCL's. */
#ifndef NCCL_PROFILER_ABI_H
#define NCCL_PROFILER_ABI_H

#include <stdbool.h>

#include "nccl_tuner_abi.h"

/* An event's type, which is also its bit in the mask. */
enum {
  abiEventGroup = 0x1,          /* the operations of one kernel are handed to the GPU */
  abiEventColl = 0x2,           /* a collective is handed to the GPU, also at each replay of a graph */
  abiEventP2p = 0x4,            /* the same for a send or a receive */
  abiEventProxyOp = 0x8,        /* the network's thread works on either */
  abiEventProxyStep = 0x10,     /* it moves one chunk */
  abiEventProxyCtrl = 0x20,     /* it sleeps, wakes or takes new work */
  abiEventKernelCh = 0x40,      /* the GPU runs one channel of a collective, a send or a receive */
  abiEventNetPlugin = 0x80,     /* the network plugin reports something of its own */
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
  const char *direction;
  void *buffer;
  const char *dataType;
  size_t count;
  int peer;
  uint8_t channels;
  void *legacyGroup;
} abiP2p;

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
    abiP2p p2p;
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

/* Version 4 has the events up to abiEventNetPlugin. It reads only the first byte of an event's type, and takes the
 * legacyGroup of a collective, a send or a receive for its parent. */
typedef struct {
  const char *name;
  int (*init)(void **context, int *mask, const char *commName, uint64_t commId, int nodes, int ranks, int rank,
              abiLogger logger);
  abiStartEvent *startEvent;
  abiStopEvent *stopEvent;
  abiRecordEventState *recordEventState;
  abiFinalize *finalize;
} abiProfilerV4;

#endif
