/* A match.Table in C memory, and the lookup that applies it to NCCL's cost table. */
#ifndef COSTTABLE_H
#define COSTTABLE_H

#include <stdbool.h>

#include "nccl_tuner_abi.h"

enum { costtableCommonPipeOps = 4 };

/* What a bucket may hold instead of a cell's index. */
enum { costtableNoCell = abiNumAlgorithms * abiNumProtocols, costtableUnsettled };

/* One candidate. With two wildcards (-1) it needs no cell, and so ends its chain. */
typedef struct {
  uint32_t choice; /* index into match.Table.Choices: lower wins */
  int8_t algorithm, protocol;
  uint8_t channels;
} costtableStep;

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
  costtableOctave octaves[64];
  costtableBucket buckets[]; /* the first and last only bound the spans */
} costtableIndex;

/* The spans of one of match.Route.Parts. */
typedef struct {
  int32_t pipeOps; /* -1 for any */
  uint32_t firstSpan, numSpans;
} costtablePart;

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
} costtable;

/* NCCL's question, as the hooks see it: before any cost is lowered. */
typedef struct {
  int collective, pipeOps, algorithms, protocols;
  size_t bytes;
  const float *costs;
} costtableCall;

typedef struct costtableClient costtableClient;

/* Told of the winner and its cell, which is -1 if it needs none. */
typedef void costtableDecided(costtableClient *, const costtableCall *, uint32_t choice, ptrdiff_t cell);

struct costtableClient {
  costtable table;
  /* Called for each candidate that NCCL does not offer. */
  void (*passedOver)(costtableClient *, const costtableCall *, uint32_t choice);
  /* Both NULL, or a hook for the search and what replaces the shortcut. */
  costtableDecided *decided;
  abiGetCollInfoV4 *observedApply;
};

/* NCCL's getCollInfo, whose context is a costtableClient. It never fails, locks or allocates. */
abiGetCollInfoV4 costtableApply;

/* The whole lookup, for valid arguments: tries each candidate in rule order, and tells the hooks. */
abiGetCollInfoV4 costtableSearch;

/* The cheapest offered cell of an algorithm and protocol, either of which may be -1 for any; -1 if there is none. */
ptrdiff_t costtableCheapest(const costtableCall *call, int algorithm, int protocol);

#endif
