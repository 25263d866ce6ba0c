/* The name of the calling thread's GPU, which NCCL does not tell. The CUDA driver that NCCL has loaded does. */
#include <dlfcn.h>

#include "plugin.h"

/* The types of cuCtxGetDevice and cuDeviceGetName. Both return 0 on success. */
typedef int deviceGetter(int *device);
typedef int nameGetter(char *name, int capacity, int device);

void deviceName(char *name, int capacity) {
  *name = '\0';
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver) {
    deviceGetter *getDevice = dlsym(driver, "cuCtxGetDevice");
    nameGetter *getName = dlsym(driver, "cuDeviceGetName");
    int device;
    bool isKnown = getDevice && getName && getDevice(&device) == 0 && getName(name, capacity, device) == 0;
    name[isKnown ? capacity - 1 : 0] = '\0';
    dlclose(driver);
  }
  dlerror(); /* or the host would take our failed look-up for its own */
}
