/* Bytes that grow as they are added to, in the encodings of layout.h. A zeroed buffer is empty. */
#ifndef BUFFER_H
#define BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint8_t *bytes;
  size_t size, room;
  bool hasFailed; /* for want of memory; it then takes nothing more until it is cut */
} byteBuffer;

void bufferAdd(byteBuffer *to, const void *bytes, size_t size);
void bufferAddByte(byteBuffer *to, uint8_t byte);
void bufferAddNumber(byteBuffer *to, uint64_t number);
void bufferAddText(byteBuffer *to, const void *bytes, size_t size);

/* Adds a value's difference from *last, and stores the value there. */
void bufferAddDifference(byteBuffer *to, uint64_t *last, uint64_t value);

/* All that is added between these two becomes a frame. One that fails or is too large is taken out again, and
 * bufferEndFrame then returns false. */
size_t bufferBeginFrame(byteBuffer *to);
bool bufferEndFrame(byteBuffer *to, size_t frame);

/* Keeps only the first bytes. */
void bufferCut(byteBuffer *from, size_t size);
void bufferFree(byteBuffer *whole);

#endif
