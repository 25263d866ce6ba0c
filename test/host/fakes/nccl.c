/* As much of NCCL or RCCL as the plugin looks at: a logger, and the release. */
#include <stdarg.h>
#include <stdio.h>

#define EXPORTED __attribute__((visibility("default")))

/* The test host sets it. A negative one makes ncclGetVersion fail. */
EXPORTED int fakeRelease;

/* Built with -fvisibility=hidden, this is NCCL linked into another library. */
int ncclGetVersion(int *version) {
  *version = fakeRelease < 0 ? -fakeRelease : fakeRelease;
  return fakeRelease < 0;
}

/* Prints as the test host's own logger does. */
EXPORTED void fakeLogger(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)file, (void)line;
  char text[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  printf("log %d %lx %s\n", level, subsystems, text);
}
