/* Messages for people. If NCCL hides warnings, a process's first warning and every failure also go to stderr.
 * The warning of a crash always does. A text of several lines may be NULL, and is cut up in place. */
#ifndef LOG_H
#define LOG_H

#include "caller.h"

#define LOG_PREFIX "TUNER/gotuner: "

void logInfo(const callerLibrary *caller, const char *text);
void logWarning(const callerLibrary *caller, const char *text);
void logWarnings(const callerLibrary *caller, char *lines);
void logCrashWarning(const callerLibrary *caller, const char *text);
void logFailure(const callerLibrary *caller, char *warnings, const char *failure);

/* Returns the setting that would make NCCL show warnings, or NULL if it shows them already. */
const char *logFilterRemedy(void);

#endif
