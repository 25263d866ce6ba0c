/* A communicator's ops and transfers, summed over its whole life by their traits and the highest bit of their size.
 * Any thread may call these functions, and none of them waits. */
#ifndef TOTALS_H
#define TOTALS_H

#include "buffer.h"
#include "layout.h"

/* An index of totalsRoom stands for no total. */
enum { totalsRoom = 1024 };

typedef struct {
  uint64_t key; /* 0 while it is free; else traits, with sizeBit set */
  uint64_t invertedSmallest, largest, bytes, calls, replays;
  uint64_t nanos, timedCalls, samples;
} total;

typedef struct {
  total sums[totalsRoom];
  uint64_t callsWithoutRoom;
} totals;

/* Counts a call, and returns the index of its total. */
uint16_t totalsAddCall(totals *all, traceTraits traits, uint64_t bytes);

/* Adds a duration that stands for so many calls. A negative number takes it back. One thread at a time does this.
 * A duration of 0 is that of a call which no poll saw, and is no sample. */
void totalsAddTime(totals *all, uint16_t index, uint64_t nanos, int64_t calls);

void totalsEncode(const totals *all, byteBuffer *to);

#endif
