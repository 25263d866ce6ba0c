#include "tracefiles.h"

#include <fcntl.h>
#include <unistd.h>

#include "calllog.h"

/* A segment holds some 80,000 collectives, so the two always have four steps of 20,000. */
enum { segmentBytes = 1 << 20 };

/* A file that only grows. */
typedef struct {
  uint64_t size;
  byteBuffer unwritten;
  bool isSynced;
} appendedFile;

static tracePaths paths;
static bool keepsWholeLog;

static appendedFile ended = {.size = traceHeaderBytes, .isSynced = true};
static appendedFile callLog;
static uint64_t segment;
static bool segmentIsComplete; /* with what is unwritten */
static uint64_t statesWritten;

void traceFilesOpen(tracePaths given, bool keepsWhole) {
  paths = given;
  keepsWholeLog = keepsWhole;
}

static bool writeAt(const char *path, int flags, uint64_t offset, const byteBuffer *contents, bool syncs) {
  int file = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | flags, 0666);
  if (file < 0) return false;
  size_t done = 0;
  while (done < contents->size) {
    ssize_t written = pwrite(file, contents->bytes + done, contents->size - done, offset + done);
    if (written <= 0) break;
    done += written;
  }
  bool isWritten = done == contents->size && (!syncs || fsync(file) == 0);
  return close(file) == 0 && isWritten;
}

static void flush(appendedFile *file, const char *path, bool syncs) {
  bool hasWork = file->unwritten.size > 0 || (syncs && !file->isSynced);
  int flags = file->size == 0 ? O_CREAT | O_TRUNC : 0;
  if (!hasWork || !writeAt(path, flags, file->size, &file->unwritten, syncs)) return;
  file->size += file->unwritten.size;
  file->isSynced = syncs;
  bufferFree(&file->unwritten);
}

static void leaveSegment(void) {
  bufferFree(&callLog.unwritten);
  callLog = (appendedFile){0};
  segment++;
  segmentIsComplete = false;
}

static void writeLog(bool syncs) {
  /* What could not be written goes first. Later entries wait in the collector's buffer, which has a limit. */
  if (callLog.unwritten.size == 0) {
    if (segmentIsComplete) leaveSegment();
    if (callLog.size == 0) {
      size_t frame = bufferBeginFrame(&callLog.unwritten);
      bufferAddNumber(&callLog.unwritten, segment);
      if (!bufferEndFrame(&callLog.unwritten, frame)) return;
    }
    segmentIsComplete = !keepsWholeLog && callLog.size > segmentBytes;
    callLogTake(&callLog.unwritten, segmentIsComplete);
  }
  flush(&callLog, paths.logs[segment % 2], syncs);
}

void traceFilesWriteLog(void) { writeLog(false); }

static void removeLog(void) {
  if (callLog.size == 0 && callLog.unwritten.size == 0) return;
  unlink(paths.logs[segment % 2]);
  callLogTake(&callLog.unwritten, true);
  leaveSegment();
}

static void writeState(const processState *state) {
  byteBuffer contents = {0};
  size_t frame = bufferBeginFrame(&contents);
  bufferAddNumber(&contents, statesWritten);
  bufferAddNumber(&contents, state->time);
  bufferAddNumber(&contents, state->isExiting ? traceIsExiting : 0);
  bufferAddNumber(&contents, state->communicatorsEver);
  bufferAddNumber(&contents, segment);
  bufferAddNumber(&contents, callLog.size + callLog.unwritten.size);
  bufferAdd(&contents, state->living.bytes, state->living.size);
  const char *path = paths.states[statesWritten % 2];
  if (bufferEndFrame(&contents, frame) && writeAt(path, O_CREAT, 0, &contents, true)) statesWritten++;
  bufferFree(&contents);
}

void traceFilesWrite(const processState *state, bool isWhole) {
  if (ended.unwritten.size < traceLargestFrame) bufferAdd(&ended.unwritten, state->ended.bytes, state->ended.size);
  flush(&ended, paths.ended, true);
  if (state->keepsLog) {
    writeLog(true);
  } else {
    removeLog();
  }
  if (isWhole) writeState(state);
}
