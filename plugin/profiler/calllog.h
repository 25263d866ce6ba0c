/* The entries of the process's log, from their encoding by the collector until the writer takes them. */
#ifndef CALLLOG_H
#define CALLLOG_H

#include "buffer.h"
#include "hookqueue.h"

/* Says that the calls which follow had been made by this time of the host's. */
void callLogSetTime(uint64_t time);

void callLogCall(const hookNote *call);

/* These give the GPU's times to the op or transfer that has a number. */
void callLogStart(const struct commTrace *trace, uint32_t number, uint64_t start);
void callLogPolled(const struct commTrace *trace, uint32_t number, uint64_t start, uint64_t seenRunning);
void callLogSpan(const struct commTrace *trace, uint32_t number, uint64_t start, uint64_t end);
void callLogDropped(const struct commTrace *trace, uint32_t number);

void callLogGap(void);

/* Moves the entries into a frame, if there are any. If they end a segment, later ones will not depend on them. */
void callLogTake(byteBuffer *to, bool endsSegment);

#endif
