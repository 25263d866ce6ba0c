/* Writes a trace file through its mapping. Any thread may call these functions, and none of them waits.
 *
 * The mapping turns into zeros if its file is lost, so nothing that is read from it may decide a call. */
#ifndef TRACER_H
#define TRACER_H

#include <stdbool.h>
#include <stddef.h>

#include "layout.h"

typedef struct {
  traceTables *tables; /* the start of the mapping, or NULL if there is none */
  size_t mappedBytes;
  uint64_t capacity;
  bool keepsFirst; /* a job that outlives its trial must not overwrite it */
} tracer;

/* Adds a record to the ring, given the fields that its check covers, and its total. Returns its position. */
uint64_t tracerAdd(tracer *trace, const traceRecord *record);

/* Adds an op to its total and to the ring. Returns its position. */
uint64_t tracerAddOp(tracer *trace, uint64_t group, uint64_t bytes, traceTraits traits);

/* Returns an op for the caller alone, or NULL if it was overwritten. tracerEndChannel gives it back. */
traceRecord *tracerHoldOp(tracer *trace, uint64_t position);

/* Adds a channel's times to an op that is held. If they are not credible, the op's times are dropped. */
void tracerEndChannel(tracer *trace, traceRecord *op, uint64_t position, uint64_t start, uint64_t end, bool isCredible);

/* Stores the count of launched groups, and their hash if the count has a checkpoint. */
void tracerSetLaunched(tracer *trace, uint64_t groups, uint64_t hash);

/* Raises a counter that one thread at a time writes. */
static inline void tracerRaise(uint64_t *counter, uint64_t amount) {
  __atomic_store_n(counter, __atomic_load_n(counter, __ATOMIC_RELAXED) + amount, __ATOMIC_RELAXED);
}

#endif
