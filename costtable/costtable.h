/* A match.Table in C memory, and the lookup in it. costtable.go fills these structs in. */
#ifndef COSTTABLE_H
#define COSTTABLE_H

#include <assert.h>

#include "costs.h"

/* match.CommonPipeOps: each numPipeOps from 1 to this has an index of its own, and all others share index 0. */
enum { costtableCommonPipeOps = 4 };

/* What a bucket may hold instead of a cell's index. */
enum {
  costtableNoCell = abiNumCells, /* the choice is left to NCCL */
  costtableUnsettled,            /* only the search can tell */
  costtableGuarded,              /* is added to the index of a Ring cell that NCCL may penalize */
};

static_assert(costtableGuarded + abiNumCells <= UINT8_MAX, "a bucket holds a cell's index in 8 bits");
static_assert(abiNumAlgorithms <= INT8_MAX && abiNumProtocols <= INT8_MAX, "a step holds each in 8 signed bits");

/* One candidate. With two wildcards (-1) it needs no cell, and so ends its chain. */
typedef struct {
  uint32_t choice; /* index into match.Table.Choices: lower wins */
  int8_t algorithm, protocol;
  uint8_t channels;
} costtableStep;

/* The sizes, up to last, that have the same chain of candidates. */
typedef struct {
  uint64_t last;
  uint32_t firstStep, firstChoice;
} costtableSpan;

/* A narrow run of sizes that holds their first candidates, so that the usual call reads nothing else. */
typedef struct {
  uint64_t last; /* the first candidate changes after this size */
  struct {
    uint8_t cell, channels;
  } answers[2];  /* up to last, and beyond it; the second is costtableUnsettled if it changes again */
  uint32_t span; /* the span that ends at last */
} costtableBucket;

/* The sizes of one bit length: a size's bucket is base + (size >> shift). */
typedef struct {
  int32_t base;
  uint32_t shift;
} costtableOctave;

typedef struct {
  costtableOctave octaves[64]; /* by the position of a size's highest bit */
  costtableBucket buckets[]; /* the first and last only bound the spans */
} costtableIndex;

/* The spans of one of match.Route.Parts. */
typedef struct {
  int32_t pipeOps; /* -1 for any */
  uint32_t firstSpan, numSpans;
} costtablePart;

/* All that concerns one collective and one value of regBuff. */
typedef struct {
  const costtableIndex *complete[costtableCommonPipeOps + 1];
  const costtablePart *parts; /* by ascending pipeOps; none if the complete layers decide every call */
  size_t numParts;
  /* Where this is false, every bucket of the index is costtableUnsettled. It also pads the route to 64 bytes. */
  bool isComplete[costtableCommonPipeOps + 1];
} costtableRoute;

typedef struct {
  costtableRoute routes[abiNumCollectives][2];
  const costtableSpan *spans;
  const costtableStep *steps;
  bool mayPenalizeRing[abiNumCollectives]; /* as match.MayPenalizeRing says */
} costtable;

/* The candidate that won. */
typedef struct {
  ptrdiff_t cell;  /* index into the costs, or -1 to leave the cell to NCCL */
  uint32_t choice; /* index into match.Table.Choices */
  int channels;    /* 0 leaves NCCL's count */
} costtableAnswer;

#endif
