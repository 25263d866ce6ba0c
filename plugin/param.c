/* The exported functions that gotuner.h and gotuner_private.h document. query.go answers them. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gotuner.h"
#include "gotuner_private.h"
#include "host.h"
#include "nccl_tuner_abi.h"
#include "query.h"

/* Each function that returns memory has a slot in each thread, which owns the latest result. */
enum { strSlot, parameterSlot, keysSlot, versionSlot, initRecordSlot, numSlots };
static pthread_key_t slots[numSlots];
static bool haveSlots;

static void createSlots(void) {
  for (int i = 0; i < numSlots; i++) {
    if (pthread_key_create(&slots[i], free) != 0) return;
  }
  haveSlots = true;
}

/* Keeps memory until this thread next uses the slot, or ends. On failure it frees the memory at once. */
static int keep(int slot, void *memory) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, createSlots);
  if (!haveSlots || !memory) {
    free(memory);
    return abiSystemError;
  }
  void *previous = pthread_getspecific(slots[slot]);
  if (pthread_setspecific(slots[slot], memory) != 0) {
    free(memory);
    return abiSystemError;
  }
  free(previous);
  return abiSuccess;
}

static int getText(queryRequest query, int slot, const char **text) {
  if (!text) return abiInvalidArgument;
  int result = hostRunInGo(goQuery, &query);
  free(query.raw);
  if (result != abiSuccess) return result;
  result = keep(slot, query.text);
  if (result == abiSuccess) *text = query.text;
  return result;
}

static int getRaw(gotunerParamHandle_t handle, const char *type, void *buffer, int capacity, int *length) {
  if (!handle || !buffer || !length) return abiInvalidArgument;
  *length = 0;
  queryRequest query = {.kind = queryValue, .handle = (uintptr_t)handle, .type = type};
  int result = hostRunInGo(goQuery, &query);
  if (result == abiSuccess && query.rawBytes > capacity) result = abiInvalidArgument;
  if (result == abiSuccess) {
    memcpy(buffer, query.raw, query.rawBytes);
    *length = query.rawBytes;
  }
  free(query.raw);
  free(query.text);
  return result;
}

int gotunerParamBind(gotunerParamHandle_t *handle, const char *key) {
  if (!handle || !key) return abiInvalidArgument;
  queryRequest query = {.kind = queryFind, .key = key};
  int result = hostRunInGo(goQuery, &query);
  if (result == abiSuccess) *handle = (gotunerParamHandle_t)query.handle;
  return result;
}

#define INTEGER_GETTER(name, type)                                      \
  int gotunerParamGet##name(gotunerParamHandle_t handle, type *value) { \
    int length;                                                         \
    return getRaw(handle, #name, value, sizeof *value, &length);        \
  }

INTEGER_GETTER(I8, int8_t)
INTEGER_GETTER(I16, int16_t)
INTEGER_GETTER(I32, int32_t)
INTEGER_GETTER(I64, int64_t)
INTEGER_GETTER(U8, uint8_t)
INTEGER_GETTER(U16, uint16_t)
INTEGER_GETTER(U32, uint32_t)
INTEGER_GETTER(U64, uint64_t)

int gotunerParamGetStr(gotunerParamHandle_t handle, const char **value) {
  queryRequest query = {.kind = queryValue, .handle = (uintptr_t)handle, .type = "Str"};
  return getText(query, strSlot, value);
}

int gotunerParamGet(gotunerParamHandle_t handle, void *buffer, int capacity, int *length) {
  return getRaw(handle, NULL, buffer, capacity, length);
}

int gotunerParamGetParameter(const char *key, const char **value, int *length) {
  if (!key || !value || !length) return abiInvalidArgument;
  *value = NULL;
  int result = getText((queryRequest){.kind = queryValue, .key = key}, parameterSlot, value);
  *length = *value ? (int)strlen(*value) : 0;
  return result;
}

int gotunerParamGetAllParameterKeys(const char ***keys, int *count) {
  if (!keys || !count) return abiInvalidArgument;
  queryRequest query = {.kind = queryKeys};
  int result = hostRunInGo(goQuery, &query);
  if (result != abiSuccess) return result;
  result = keep(keysSlot, query.raw);
  if (result != abiSuccess) return result;
  *keys = query.raw;
  *count = query.rawBytes / (int)sizeof(char *);
  return abiSuccess;
}

void gotunerParamDumpAll(void) {
  queryRequest query = {.kind = queryDump};
  int result = hostRunInGo(goQuery, &query);
  if (result == abiSuccess) fputs(query.text, stdout);
  free(query.text);
}

int gotunerGetVersion(const char **version) {
  return getText((queryRequest){.kind = queryVersion}, versionSlot, version);
}

int gotunerGetInitRecord(const char **record) {
  return getText((queryRequest){.kind = queryInitRecord}, initRecordSlot, record);
}
