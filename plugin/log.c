/* Messages for people. They are logged on NCCL's own thread, and never used as a format. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "log.h"

static void warnThroughNccl(const callerLibrary *caller, const char *text) {
  /* TUNING is outside NCCL's default mask, so a warning under it alone would not show. */
  if (caller->logger) caller->logger(caller->warnLevel, ABI_SUBSYSTEM_ALL, "gotuner", 0, LOG_PREFIX "%s", text);
}

static void forEachLine(const callerLibrary *caller, char *lines, void (*log)(const callerLibrary *, const char *)) {
  if (!lines) return;
  char *rest;
  for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) log(caller, line);
}

void logInfo(const callerLibrary *caller, const char *text) {
  const unsigned long subsystems = ABI_SUBSYSTEM_INIT | ABI_SUBSYSTEM_TUNING;
  if (caller->logger) caller->logger(caller->infoLevel, subsystems, "gotuner", 0, LOG_PREFIX "%s", text);
}

void logWarning(const callerLibrary *caller, const char *text) {
  static bool mentioned;
  warnThroughNccl(caller, text);
  const char *remedy = logFilterRemedy();
  if (!remedy) return;
  bool mentionedBefore = __atomic_exchange_n(&mentioned, true, __ATOMIC_RELAXED);
  if (mentionedBefore) return;
  fprintf(stderr, LOG_PREFIX "there were problems (%s shows them all); the first: %s\n", remedy, text);
}

void logWarnings(const callerLibrary *caller, char *lines) { forEachLine(caller, lines, logWarning); }

void logCrashWarning(const callerLibrary *caller, const char *text) {
  warnThroughNccl(caller, text);
  /* Even a warning that NCCL shows waits in the buffer of stdout, which the crash would discard. */
  fprintf(stderr, LOG_PREFIX "%s\n", text);
  fflush(stderr);
}

void logFailure(const callerLibrary *caller, char *warnings, const char *failure) {
  forEachLine(caller, warnings, warnThroughNccl);
  /* The failure comes last, because NCCL keeps the last warning as the error's text. */
  warnThroughNccl(caller, failure);
  if (logFilterRemedy()) fprintf(stderr, LOG_PREFIX "%s\n", failure);
}
