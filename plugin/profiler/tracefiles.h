/* The files of the process's trace, which layout.h describes. Only the writer's thread uses them.
 *
 * Each write opens its file anew and closes it. That is what shows it to other hosts on a network file system, and it
 * leaves no descriptor for the host to close under us. A write that fails is tried again with the next. */
#ifndef TRACEFILES_H
#define TRACEFILES_H

#include "buffer.h"

/* They are absolute, and last as long as the process. Go has made the first file, with its header. */
typedef struct {
  const char *ended;
  const char *states[2], *logs[2];
} tracePaths;

typedef struct {
  uint64_t time, communicatorsEver;
  bool isExiting;
  bool keepsLog; /* a process that has turned out not to lead loses it */
  byteBuffer ended;  /* the frames of the communicators that have ended since the last state */
  byteBuffer living; /* the list of the others */
} processState;

/* A log that is not kept whole loses its older half from time to time. */
void traceFilesOpen(tracePaths paths, bool keepsWholeLog);

/* Writes all files through to their storage. If the list of the living is not whole, the last state stays. */
void traceFilesWrite(const processState *state, bool isWhole);

/* Writes only the log, and only so far that it outlives the process. */
void traceFilesWriteLog(void);

#endif
