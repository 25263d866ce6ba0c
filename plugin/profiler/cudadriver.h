/* The CUDA driver that NCCL has loaded, if any. We link nothing of CUDA's, and only the signatures are NVIDIA's. */
#ifndef CUDADRIVER_H
#define CUDADRIVER_H

#include <stdbool.h>

typedef struct cudaContext *cudaContext;
typedef struct cudaEvent *cudaEvent;

/* From CUresult, CUstreamCaptureStatus and CUevent_flags. */
enum { cudaSuccess = 0, cudaNotReady = 600 };
enum { cudaNotCapturing = 0 };
enum { cudaEventWithTime = 0, cudaEventWithoutTime = 2 };

typedef struct {
  int (*createEvent)(cudaEvent *event, unsigned flags);
  int (*destroyEvent)(cudaEvent event);
  int (*recordEvent)(cudaEvent event, void *stream);
  int (*queryEvent)(cudaEvent event);
  int (*millisBetween)(float *millis, cudaEvent from, cudaEvent to);
  int (*captureStatus)(void *stream, int *status);
  int (*exchangeCaptureMode)(int *mode);
  int (*getContext)(cudaContext *context);
  int (*setContext)(cudaContext context);
  int (*contextId)(cudaContext context, unsigned long long *id); /* NULL before CUDA 12 */
} cudaDriver;

extern cudaDriver cuda;

/* Fills in `cuda`, and reports whether the driver is loaded and has those functions. It is called once. */
bool cudaFind(void);

/* Gives the name of the calling thread's GPU, which NCCL does not tell. It is empty if it is unknown. */
void cudaDeviceName(char *name, int capacity);

/* A context, and the ID that tells it from one that was made at its address after a reset of the device. */
typedef struct {
  cudaContext context;
  unsigned long long id;
} cudaPlace;

/* Returns the calling thread's. */
cudaPlace cudaCurrentPlace(void);

/* What a thread had before it entered a place. */
typedef struct {
  cudaContext context;
  int captureMode;
} cudaVisit;

/* Lets the calling thread use a context's events, in a mode that disturbs no other thread's capture of a graph.
 * Returns false if the context is gone, and its events with it. Otherwise the thread must leave again. */
bool cudaEnter(cudaPlace place, cudaVisit *visit);
void cudaLeave(cudaVisit visit);

#endif
