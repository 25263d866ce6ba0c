/* The names in NCCL's events, as our numbers. A name may be NULL. */
#ifndef NAMES_H
#define NAMES_H

#include <stdint.h>

/* Returns -1 for a collective that never reaches a tuner. */
int namesCollective(const char *name);

/* Returns an index of the cost table, or traceNone. */
uint8_t namesCell(const char *algorithm, const char *protocol);

int namesDataType(const char *name);
uint64_t namesBytesOfType(int dataType);

#endif
