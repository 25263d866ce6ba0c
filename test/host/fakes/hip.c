/* As much of the HIP runtime as the plugin looks at. */
#include <stdlib.h>

int hipRuntimeGetVersion(int *version) {
  const char *text = getenv("FAKE_HIP_VERSION");
  if (!text) return 1;
  *version = atoi(text);
  return 0;
}
