/* A rank's simulated GPU. Its clock costs no real time, and its thread reports kernels steps after their launch. */
#ifndef STANDIN_GPU_H
#define STANDIN_GPU_H

#include "fakes/cuda.h"
#include "job.h"

typedef struct {
  decidedCall decided; /* of a send or a receive, only the communicator and the channels count */
  bool replayed;       /* the GPU's thread then makes the event of the collective too */
  void *event;         /* of the collective, the send or the receive */
  uint64_t start, end; /* gpuPlace sets them */
} gpuKernel;

/* The one stream, as the fake CUDA driver sees it. */
extern fakeStream gpuStream;

void gpuStart(int rank);

/* Sets the factor by which noise and drift stretch the times that follow. */
void gpuSetSlowdown(double factor);

/* Lets time pass with no collective. */
void gpuIdle(double micros);

/* Gives a kernel the stream's next stretch of time. */
void gpuPlace(gpuKernel *kernel, double micros);

/* Queues a kernel that has its place, and waits only if the host is too far ahead. */
void gpuRun(gpuKernel kernel);

/* Waits until all kernels have been reported. */
void gpuSynchronize(void);

#endif
