/* Messages for people. They are logged on NCCL's own thread, and never used as a format. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "plugin.h"

static bool ncclHidesWarnings(void) {
  const char *level = getenv("NCCL_DEBUG");
  return !level || !*level || strcasecmp(level, "VERSION") == 0;
}

static void warnThroughNccl(abiLogger logger, const char *text) {
  /* TUNING is outside NCCL's default mask, so a warning under it alone would not show. */
  if (logger) logger(abiLogWarn, ABI_SUBSYSTEM_ALL, "gotuner", 0, LOG_PREFIX "%s", text);
}

static void forEachLine(abiLogger logger, char *lines, void (*logLine)(abiLogger, const char *)) {
  if (!lines) return;
  char *rest;
  for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) logLine(logger, line);
}

void logInfo(abiLogger logger, const char *text) {
  if (logger) logger(abiLogInfo, ABI_SUBSYSTEM_INIT | ABI_SUBSYSTEM_TUNING, "gotuner", 0, LOG_PREFIX "%s", text);
}

void logWarning(abiLogger logger, const char *text) {
  static bool mentioned;
  warnThroughNccl(logger, text);
  if (!ncclHidesWarnings()) return;
  bool mentionedBefore = __atomic_exchange_n(&mentioned, true, __ATOMIC_RELAXED);
  if (mentionedBefore) return;
  fprintf(stderr, LOG_PREFIX "there were problems (NCCL_DEBUG=WARN shows them all); the first: %s\n", text);
}

void logWarnings(abiLogger logger, char *lines) { forEachLine(logger, lines, logWarning); }

void logFailure(abiLogger logger, char *warnings, const char *failure) {
  forEachLine(logger, warnings, warnThroughNccl);
  /* The failure comes last, because NCCL keeps the last warning as the error's text. */
  warnThroughNccl(logger, failure);
  if (ncclHidesWarnings()) fprintf(stderr, LOG_PREFIX "%s\n", failure);
}
