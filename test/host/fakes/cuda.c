/* As much of the CUDA driver as the plugin looks at: the current device and its name. */
#include <stdio.h>

int cuCtxGetDevice(int *device) {
  *device = 3;
  return 0;
}

int cuDeviceGetName(char *name, int capacity, int device) {
  snprintf(name, capacity, "Fake GPU %d", device);
  return 0;
}
