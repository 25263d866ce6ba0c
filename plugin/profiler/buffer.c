#include "buffer.h"

#include <stdlib.h>
#include <string.h>

#include "layout.h"

typedef struct {
  uint32_t size, hash;
} frameHeader;

static bool makeRoom(byteBuffer *to, size_t size) {
  if (to->hasFailed) return false;
  if (to->size + size <= to->room) return true;
  size_t room = 2 * (to->size + size);
  uint8_t *grown = realloc(to->bytes, room);
  if (!grown) {
    to->hasFailed = true;
    return false;
  }
  to->bytes = grown;
  to->room = room;
  return true;
}

void bufferAdd(byteBuffer *to, const void *bytes, size_t size) {
  if (size == 0 || !makeRoom(to, size)) return;
  memcpy(to->bytes + to->size, bytes, size);
  to->size += size;
}

void bufferAddByte(byteBuffer *to, uint8_t byte) {
  if (makeRoom(to, 1)) to->bytes[to->size++] = byte;
}

void bufferAddNumber(byteBuffer *to, uint64_t number) {
  const uint8_t hasMore = 0x80;
  for (; number >= hasMore; number >>= 7) bufferAddByte(to, number | hasMore);
  bufferAddByte(to, number);
}

void bufferAddText(byteBuffer *to, const void *bytes, size_t size) {
  bufferAddNumber(to, size);
  bufferAdd(to, bytes, size);
}

void bufferAddDifference(byteBuffer *to, uint64_t *last, uint64_t value) {
  uint64_t difference = value - *last;
  bool isNegative = (int64_t)difference < 0;
  bufferAddNumber(to, isNegative ? ~(difference << 1) : difference << 1);
  *last = value;
}

static uint32_t fnv1a(const uint8_t *bytes, size_t size) {
  uint32_t hash = 2166136261;
  for (size_t i = 0; i < size; i++) hash = (hash ^ bytes[i]) * 16777619;
  return hash;
}

size_t bufferBeginFrame(byteBuffer *to) {
  size_t frame = to->size;
  bufferAdd(to, &(frameHeader){0}, sizeof(frameHeader));
  return frame;
}

bool bufferEndFrame(byteBuffer *to, size_t frame) {
  size_t contents = frame + sizeof(frameHeader);
  if (to->hasFailed || to->size - contents > traceLargestFrame) {
    bufferCut(to, frame);
    return false;
  }
  frameHeader header = {.size = to->size - contents};
  header.hash = fnv1a(to->bytes + contents, header.size);
  memcpy(to->bytes + frame, &header, sizeof header);
  return true;
}

void bufferCut(byteBuffer *from, size_t size) {
  from->size = size;
  from->hasFailed = false;
}

void bufferFree(byteBuffer *whole) {
  free(whole->bytes);
  *whole = (byteBuffer){0};
}
