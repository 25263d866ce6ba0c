/* A question from one of the functions that param.c exports. */
#ifndef QUERY_H
#define QUERY_H

#include <stdint.h>

typedef enum { queryFind, queryValue, queryKeys, queryDump, queryVersion, queryInitRecord } queryKind;

/* Go allocates text and raw, which the caller frees. */
typedef struct {
  queryKind kind;
  const char *key;  /* in, for queryFind and for queryValue without a handle */
  uintptr_t handle; /* in, or out from queryFind */
  const char *type; /* in: unless NULL, the type that the setting must have */
  char *text;
  void *raw;
  int rawBytes;
} queryRequest;

int goQuery(void *query);

#endif
