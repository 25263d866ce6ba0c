/* As much of the CUDA driver as the plugin uses. It aborts at what would break a real job's graph, or crash it. */
#include "cuda.h"

#include <stdio.h>
#include <stdlib.h>

enum { success = 0, invalidContext = 201, invalidHandle = 400, notReady = 600 };
enum { relaxedCapture = 2, withoutTime = 2 };

typedef struct {
  const fakeStream *stream; /* NULL until it is recorded */
  uint64_t nanos;
  int resetsBefore;
  bool hasTime;
} event;

fakeDriverState fakeDriver;

static int theContext;
static __thread int captureMode;

/* A thread has no context until it sets one, or uses a stream as NCCL's threads do. */
static __thread void *currentContext;

static void require(bool condition, const char *violation) {
  if (condition) return;
  fprintf(stderr, "VIOLATION: %s\n", violation);
  abort();
}

static int resets(void) { return __atomic_load_n(&fakeDriver.resets, __ATOMIC_RELAXED); }

static void requireAlive(const event *used) { require(used->resetsBefore == resets(), "an event outlived a reset"); }

int cuCtxGetDevice(int *device) {
  *device = 3;
  return success;
}

int cuDeviceGetName(char *name, int capacity, int device) {
  snprintf(name, capacity, "Fake GPU %d", device);
  return success;
}

int cuCtxGetCurrent(void **context) {
  *context = currentContext;
  return success;
}

int cuCtxSetCurrent(void *context) {
  currentContext = context;
  return success;
}

int cuCtxGetId(void *context, unsigned long long *id) {
  *id = 1 + resets();
  return context == &theContext ? success : invalidContext;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
  int earlier = captureMode;
  captureMode = *mode;
  *mode = earlier;
  return success;
}

int cuStreamIsCapturing(const fakeStream *stream, int *status) {
  if (!stream) return invalidHandle;
  currentContext = &theContext;
  *status = stream->isCapturing;
  return success;
}

int cuEventCreate(event **made, unsigned flags) {
  *made = malloc(sizeof **made);
  **made = (event){.resetsBefore = resets(), .hasTime = !(flags & withoutTime)};
  __atomic_add_fetch(&fakeDriver.events, 1, __ATOMIC_RELAXED);
  return success;
}

int cuEventDestroy_v2(event *destroyed) {
  requireAlive(destroyed);
  free(destroyed);
  __atomic_sub_fetch(&fakeDriver.events, 1, __ATOMIC_RELAXED);
  return success;
}

int cuEventRecord(event *recorded, fakeStream *stream) {
  requireAlive(recorded);
  require(!stream->isCapturing, "an event became a part of a graph");
  fakeDriver.holdUps += recorded->hasTime && stream->endsInKernel;
  recorded->stream = stream;
  recorded->nanos = stream->queuedNanos;
  return success;
}

int cuEventQuery(const event *asked) {
  requireAlive(asked);
  bool isForbidden = __atomic_load_n(&fakeDriver.isCapturingGlobally, __ATOMIC_RELAXED);
  require(!isForbidden || captureMode == relaxedCapture, "a query broke another thread's capture");
  if (currentContext != &theContext) return invalidContext;
  return __atomic_load_n(&asked->stream->passedNanos, __ATOMIC_ACQUIRE) >= asked->nanos ? success : notReady;
}

int cuEventElapsedTime(float *millis, const event *from, const event *to) {
  if (!from->hasTime || !to->hasTime) return invalidHandle;
  int result = cuEventQuery(from);
  if (result == success) result = cuEventQuery(to);
  __atomic_store_n(&fakeDriver.readNanos, to->nanos, __ATOMIC_RELAXED);
  *millis = (int64_t)(to->nanos - from->nanos) / 1e6;
  return result;
}
