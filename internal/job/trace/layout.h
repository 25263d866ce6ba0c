/* The part of a trace file that the profiler maps. A JSON description follows it. All of this is format version 1. */
#ifndef TRACE_LAYOUT_H
#define TRACE_LAYOUT_H

#include <stdint.h>

enum {
  traceCheckpointBits = 4, /* a count has a checkpoint if it has at most this many significant bits */
  traceCheckpoints = 496,  /* one for each such count in 64 bits */
  traceTotals = 1024,
  traceNone = 0xff, /* an unknown cell, or no class */
};

/* NCCL's data types. dataTypes in ring.go has their names. */
enum {
  traceUnknownType, traceInt8, traceUint8, traceInt32, traceUint32, traceInt64, traceUint64,
  traceFloat16, traceFloat32, traceFloat64, traceBfloat16, traceFloat8e4m3, traceFloat8e5m2,
  traceNumTypes
};

typedef struct {
  char magic[16];
  uint32_t version, capacity, descriptionBytes;
  uint8_t leads, hasTuner, unused[2];
  uint64_t records; /* how many the ring has ever been given */
  uint64_t launchedGroups, unlaunchedGroups, kernelLaunches;
  /* NCCL's own thread raises the first two, so they start a cache line. */
  uint64_t endedChannels, droppedTimes, opsWithoutTotal, reserved[5];
} traceHeader;

enum { traceKindOp = 1, traceKindAsk };

/* A record's small fields, which are hashed and compared as one word. */
typedef union {
  struct {
    uint8_t kind, collective;
    uint8_t dataType, cell, channels, isReplayed; /* of an op */
    uint8_t classIndex;                           /* of an ask */
    union {
      uint8_t candidate; /* of an ask */
      uint8_t sizeBit;   /* of a total's key: the highest bit of its ops' sizes */
    };
  } fields;
  uint64_t word;
} traceTraits;

/* A record's stamp is its position among all records, shifted left by traceStateBits, plus one of these states. */
enum { traceEmpty, traceWriting, traceWritten, traceTiming, traceEnded, traceStateBits = 3 };

/* A reader cannot lock the writer out, and may be on another host, so it tells a whole record by its checks. */
typedef struct {
  uint64_t stamp;
  uint64_t group, bytes;
  traceTraits traits;
  uint32_t offered;
  uint32_t check; /* of the position and the four fields above, which never change */

  /* An op's channels fill these in as they end. */
  uint64_t start, end;
  uint32_t timesCheck; /* of the position, start and end */
  uint16_t total;      /* its index, or traceTotals for none */
  uint8_t endedChannels, isDropped;
} traceRecord;

typedef struct {
  uint64_t key; /* 0 while it is free; else an op's traits, with sizeBit set */
  uint64_t invertedSmallest, largest, bytes, replays, calls, nanos, timedCalls;
} traceTotal;

typedef struct {
  traceHeader header;
  uint64_t checkpoints[traceCheckpoints]; /* hashes, by ascending count from 0 */
  traceTotal totals[traceTotals];
} traceTables;

/* The ring of header.capacity records follows the tables. */

/* Adds a word to a hash. The factor is 2^64 divided by the golden ratio. mix in ring.go is the same. */
static inline uint64_t traceMix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
  return hash ^ hash >> 32;
}

#endif
