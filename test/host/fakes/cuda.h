/* What a program that plays NCCL shares with the fake CUDA driver. */
#ifndef FAKE_CUDA_H
#define FAKE_CUDA_H

#include <stdbool.h>
#include <stdint.h>

/* The program moves a stream on. An event takes the time at which it is queued, and is passed when the GPU is there. */
typedef struct {
  uint64_t queuedNanos;
  uint64_t passedNanos; /* any thread may raise it, atomically */
  bool isCapturing;
  bool endsInKernel; /* nothing has been queued since a kernel */
} fakeStream;

/* The driver exports one, as fakeDriver. */
typedef struct {
  bool isCapturingGlobally; /* some thread is */
  int resets;               /* each one destroys the context and its events */
  int events;               /* that exist */
  int holdUps;              /* how many events took the time after a kernel, and so held up its hardware queue */
  uint64_t readNanos;       /* the time of the event that was read last */
} fakeDriverState;

#endif
