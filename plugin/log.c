/* Messages. They are logged on NCCL's own thread, and never used as a format. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "plugin.h"

#define PREFIX "TUNER/gotuner: "

static bool ncclHidesWarnings(void) {
  const char *level = getenv("NCCL_DEBUG");
  return !level || !*level || strcasecmp(level, "VERSION") == 0;
}

static void warn(abiLogger logger, const char *text) {
  /* TUNING is outside NCCL's default mask, so a warning under it alone would not show. */
  if (logger) logger(abiLogWarn, ABI_SUBSYSTEM_ALL, "gotuner", 0, PREFIX "%s", text);
}

void logInfo(abiLogger logger, const char *text) {
  if (logger) logger(abiLogInfo, ABI_SUBSYSTEM_INIT | ABI_SUBSYSTEM_TUNING, "gotuner", 0, PREFIX "%s", text);
}

void logWarnings(abiLogger logger, char *lines, bool mention) {
  static bool mentioned;
  if (!lines) return;
  char *rest;
  for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    warn(logger, line);
    if (mention && ncclHidesWarnings() && !__atomic_exchange_n(&mentioned, true, __ATOMIC_RELAXED)) {
      fprintf(stderr, PREFIX "there were problems (NCCL_DEBUG=WARN shows them all); the first: %s\n", line);
    }
  }
}

void logFailure(abiLogger logger, const char *text) {
  warn(logger, text);
  if (ncclHidesWarnings()) fprintf(stderr, PREFIX "%s\n", text);
}

/* A sweep reads these from stderr, because NCCL's log may be filtered or sent to a file. */
void logConfirmation(const char *format, ...) {
  char text[128];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, PREFIX "record {\"v\":1,%s}\n", text);
}
