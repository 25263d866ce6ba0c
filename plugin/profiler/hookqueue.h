/* The queue by which the hooks hand their notes to the collector's thread. A process has one. */
#ifndef HOOKQUEUE_H
#define HOOKQUEUE_H

#include <stdbool.h>

#include "layout.h"

typedef enum {
  noteCall,    /* an ask, an op or a transfer */
  noteTimer,   /* a launch that our own clock times */
  noteSpan,    /* NCCL's times of an op or a transfer */
  noteDropped, /* the same, if they are not credible */
} noteKind;

typedef struct {
  struct commTrace *trace;
  uint8_t kind;
  uint16_t total;  /* of an op or a transfer */
  uint32_t number; /* the same */
  union {
    struct {
      uint64_t group, bytes;
      traceTraits traits;
      uint32_t offered; /* of an ask */
    } call;
    struct timer *timer;
    struct {
      uint64_t start, end;
    } span;
  };
} hookNote;

/* Any thread may call this, and it never waits. It returns false if the queue is full, and the note is then lost. */
bool hookQueuePut(const hookNote *added);

/* One thread at a time takes the notes. It returns false if the next one is not there yet.
 * *followsLoss says whether notes were lost since the one before. */
bool hookQueueTake(hookNote *taken, bool *followsLoss);

/* Returns how many notes have been begun and not yet taken. */
uint64_t hookQueueWaiting(void);

#endif
