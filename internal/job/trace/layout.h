/* A trace of format version 3, which the plugin's C writes and this package reads. It is one process's, in these files:
 *
 *   NAME.gttrace               A header, and then a frame with the last state of each communicator that has ended.
 *   NAME.gttrace.state0 and 1  One frame with the state of the process. They are overwritten in turn, so that one is
 *                              whole whenever the process dies.
 *   calls/NAME.gttrace.calls0  The log of a process that is timed. Its first frame has the number of the segment. Each
 *                              other has the count of communicators that it needs, and then entries. Unless it is
 *                              steered, it takes turns with calls1.
 *
 * The files may reach another host in any order, and in part. So a frame is the length and the FNV-1a hash of its
 * contents, in 32 bits each, and then the contents, and the state says how much the other files should hold.
 *
 * Numbers are varints as in Go's encoding/binary. A text is its length and its bytes, and a list its length and its
 * items. Times of the host are nanoseconds since 1970.
 *
 *   process       number of the state, time, flags, communicators ever, segment of the log, its bytes, list of the
 *                 living communicators
 *   communicator  number, text of its JSON description, flags, groups launched, groups not launched, progress,
 *                 dropped times, ops without a total, captured calls, their bytes, list of checkpoints, text with
 *                 a byte of the hash for each of the latest groups, list of totals, its steering if it listens, and
 *                 a list of waits if it has that flag
 *   steering      the latest switch that it accepted, collectives launched, the latest group among them, list of
 *                 buckets of its tally. Version 2 differs only in that it lacks the group.
 *   bucket        collective, traceSizeBucket, collectives launched
 *   wait          the low 24 bits of the count of launched groups, duration, time per launch since the wait before
 *   checkpoint    groups, the low 32 bits of their hash, time
 *   total         traits, smallest size, largest size, bytes, calls, replays, nanoseconds, calls that those stand for,
 *                 samples */
#ifndef TRACE_LAYOUT_H
#define TRACE_LAYOUT_H

#include <stdint.h>

enum { traceHeaderBytes = 128, traceLargestFrame = 32 << 20 };

/* The flags of a process. */
enum { traceIsExiting = 1 };

/* The flags of a communicator. Version 2 used 4 for a log that had run out of room. */
enum {
  traceHasTuner = 1, traceLeads = 2, traceHasOwnClock = 8, traceIsPolled = 16, traceListens = 32,
  traceHasLostEvents = 64, traceHasWaits = 128
};

/* An entry of the log begins with one of these bytes. A difference is signed, and from the last value of its kind since
 * the segment's start or the last gap. `back` names an op or a transfer by how far its number lies behind the latest.
 *
 * A byte below traceSlots repeats the call that was last put in that slot. The difference of its group follows. Unless
 * it is an ask, so does the difference of its number from the last on its communicator, which is usually 1. */
enum {
  traceSlots = 240,
  traceEntrySlot = traceSlots,          /* slot, communicator, traits, bytes, offered cells */
  traceEntryStart,                      /* communicator, back, difference of the GPU's time */
  traceEntrySpan = traceEntryStart + 2, /* the same, and the duration; the number between is unused */
  traceEntryDropped,                    /* communicator, back: it ended, and its times are not credible */
  traceEntryHostTime,                   /* difference; the entries that follow happened by then */
  traceEntryGap,                        /* entries were lost here */
  traceEntryEnd,                        /* the next segment goes on from here */
  traceEntryPolled,                     /* as traceEntrySpan, but the duration is how long the polls saw it run */
};

enum { traceNone = 0xff }; /* an unknown cell, or no class */

/* NCCL's data types. dataTypes in traits.go has their names. */
enum {
  traceUnknownType, traceInt8, traceUint8, traceInt32, traceUint32, traceInt64, traceUint64,
  traceFloat16, traceFloat32, traceFloat64, traceBfloat16, traceFloat8e4m3, traceFloat8e5m2,
  traceNumTypes
};

enum { traceKindOp = 1, traceKindAsk, traceKindTransfer };

/* What a transfer has in place of a collective. */
enum { traceSend, traceReceive, traceSendAndReceive, traceAllToAll, traceNumDirections };

/* A call's small fields, which are hashed, compared and stored as one word. Version 1 has them too. */
typedef union {
  struct {
    uint8_t kind, collective;
    union {
      struct {
        uint8_t dataType, cell, channels, isReplayed; /* of an op */
      };
      struct {
        uint16_t unused, switchNumber; /* of an ask */
      };
    };
    uint8_t classIndex; /* of an ask */
    union {
      uint8_t candidate; /* of an ask */
      uint8_t sizeBit;   /* of a total's key: the highest bit of its ops' sizes */
    };
  } fields;
  uint64_t word;
} traceTraits;

/* Adds a word to a hash. The factor is 2^64 divided by the golden ratio. */
static inline uint64_t traceMix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
  return hash ^ hash >> 32;
}

static inline int traceSizeBit(uint64_t bytes) { return 63 - __builtin_clzll(bytes | 1); }

/* A tally has eight buckets for each power of two. */
enum { traceSizeBuckets = 64 * 8 };

static inline int traceSizeBucket(uint64_t bytes) {
  int bit = traceSizeBit(bytes);
  return bit < 3 ? (int)bytes : 8 * bit + (int)(bytes >> (bit - 3) & 7);
}

#endif
