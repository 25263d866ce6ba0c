#ifndef IDENTITY_H
#define IDENTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What NCCL's init says about a communicator. It is the same on all ranks, and does not include the rank. */
typedef struct {
  bool hasId; /* ABI v3 and v4 give no id */
  uint64_t id;
  size_t nodes, ranks;
} communicatorIdentity;

#endif
