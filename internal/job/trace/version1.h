/* A trace of format version 1, which is only read. It is one rank's, of one communicator. Its tables and its ring of
 * records were written through a mapping, and a JSON description follows them. */
#ifndef TRACE_VERSION1_H
#define TRACE_VERSION1_H

#include <stdint.h>

enum {
  v1CheckpointBits = 4, /* a count has a checkpoint if it has at most this many significant bits */
  v1Checkpoints = 496,  /* one for each such count in 64 bits */
  v1Totals = 1024,
};

typedef struct {
  char magic[16];
  uint32_t version, capacity, descriptionBytes;
  uint8_t leads, hasTuner, unused[2];
  uint64_t records; /* how many the ring has ever been given */
  uint64_t launchedGroups, unlaunchedGroups, kernelLaunches;
  uint64_t endedChannels, droppedTimes, opsWithoutTotal, reserved[5];
} v1Header;

/* A record's stamp is its position among all records, shifted left by v1StateBits, plus one of these states. */
enum { v1Empty, v1Writing, v1Written, v1Timing, v1Ended, v1StateBits = 3 };

/* A reader cannot lock the writer out, and may be on another host, so it tells a whole record by its checks. */
typedef struct {
  uint64_t stamp;
  uint64_t group, bytes;
  uint64_t traits;
  uint32_t offered;
  uint32_t check; /* of the position and the four fields above, which never change */

  /* An op's channels fill these in as they end. */
  uint64_t start, end;
  uint32_t timesCheck; /* of the position, start and end */
  uint16_t total;      /* its index, or v1Totals for none */
  uint8_t endedChannels, isDropped;
} v1Record;

typedef struct {
  uint64_t key; /* 0 while it is free; else an op's traits, with sizeBit set */
  uint64_t invertedSmallest, largest, bytes, replays, calls, nanos, timedCalls;
} v1Total;

typedef struct {
  v1Header header;
  uint64_t checkpoints[v1Checkpoints]; /* hashes, by ascending count from 0 */
  v1Total totals[v1Totals];
} v1Tables;

/* The ring of header.capacity records follows the tables. */

#endif
