#include "cudadriver.h"

#include <dlfcn.h>
#include <stddef.h>

/* From CUstreamCaptureMode. */
enum { relaxedCapture = 2 };

cudaDriver cuda;

static void *openIfLoaded(void) { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); }

/* The host would otherwise take our failed look-up for its own. */
static void forgetFailures(void) { dlerror(); }

static bool findFunctions(void *library) {
  cuda = (cudaDriver){
      .createEvent = dlsym(library, "cuEventCreate"),
      .destroyEvent = dlsym(library, "cuEventDestroy_v2"),
      .recordEvent = dlsym(library, "cuEventRecord"),
      .queryEvent = dlsym(library, "cuEventQuery"),
      .millisBetween = dlsym(library, "cuEventElapsedTime"),
      .captureStatus = dlsym(library, "cuStreamIsCapturing"),
      .exchangeCaptureMode = dlsym(library, "cuThreadExchangeStreamCaptureMode"),
      .getContext = dlsym(library, "cuCtxGetCurrent"),
      .setContext = dlsym(library, "cuCtxSetCurrent"),
      .contextId = dlsym(library, "cuCtxGetId"),
  };
  return cuda.createEvent && cuda.destroyEvent && cuda.recordEvent && cuda.queryEvent && cuda.millisBetween &&
         cuda.captureStatus && cuda.exchangeCaptureMode && cuda.getContext && cuda.setContext;
}

bool cudaFind(void) {
  void *library = openIfLoaded(); /* never closed, as its functions are kept */
  bool isFound = library && findFunctions(library);
  forgetFailures();
  return isFound;
}

void cudaDeviceName(char *name, int capacity) {
  *name = '\0';
  void *library = openIfLoaded();
  if (library) {
    int (*getDevice)(int *device) = dlsym(library, "cuCtxGetDevice");
    int (*getName)(char *name, int capacity, int device) = dlsym(library, "cuDeviceGetName");
    int device;
    bool hasDevice = getDevice && getName && getDevice(&device) == cudaSuccess;
    bool isKnown = hasDevice && getName(name, capacity, device) == cudaSuccess;
    name[isKnown ? capacity - 1 : 0] = '\0';
    dlclose(library);
  }
  forgetFailures();
}

/* Returns 0 if the context is gone, or the driver does not tell. */
static unsigned long long idOf(cudaContext context) {
  unsigned long long id;
  return cuda.contextId && cuda.contextId(context, &id) == cudaSuccess ? id : 0;
}

cudaPlace cudaCurrentPlace(void) {
  cudaContext context;
  if (cuda.getContext(&context) != cudaSuccess || !context) return (cudaPlace){0};
  return (cudaPlace){context, idOf(context)};
}

bool cudaEnter(cudaPlace place, cudaVisit *visit) {
  visit->captureMode = relaxedCapture;
  if (cuda.getContext(&visit->context) != cudaSuccess) return false;
  if (cuda.exchangeCaptureMode(&visit->captureMode) != cudaSuccess) return false;
  if (idOf(place.context) == place.id && cuda.setContext(place.context) == cudaSuccess) return true;
  cudaLeave(*visit);
  return false;
}

void cudaLeave(cudaVisit visit) {
  cuda.setContext(visit.context);
  cuda.exchangeCaptureMode(&visit.captureMode);
}
