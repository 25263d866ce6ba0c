/* The C face of the settings registry, which gotuner.h documents. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gotuner.h"
#include "plugin.h"

enum { strSlot, parameterSlot, keysSlot, versionSlot, numSlots };
static pthread_key_t slots[numSlots];
static bool haveSlots;

static void createSlots(void) {
  haveSlots = true;
  for (int i = 0; i < numSlots; i++) haveSlots = haveSlots && pthread_key_create(&slots[i], free) == 0;
}

/* Keeps a result until this thread next uses the slot, or ends. */
static int keep(int slot, void *result) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, createSlots);
  void *previous = haveSlots ? pthread_getspecific(slots[slot]) : NULL;
  bool kept = haveSlots && result && pthread_setspecific(slots[slot], result) == 0;
  free(kept ? previous : result);
  return kept ? abiSuccess : abiSystemError;
}

static int getText(settingsQuery query, int slot, const char **text) {
  if (!text) return abiInvalidArgument;
  int result = hostRunInGo(goQuery, &query);
  free(query.raw);
  if (result == abiSuccess && (result = keep(slot, query.text)) == abiSuccess) *text = query.text;
  return result;
}

static int getRaw(gotunerParamHandle_t handle, const char *type, void *buffer, int capacity, int *length) {
  if (!handle || !buffer || !length) return abiInvalidArgument;
  settingsQuery query = {.kind = queryValue, .handle = (uintptr_t)handle, .type = type};
  int result = hostRunInGo(goQuery, &query);
  if (result == abiSuccess && query.rawBytes > capacity) result = abiInvalidArgument;
  *length = result == abiSuccess ? query.rawBytes : 0;
  if (result == abiSuccess) memcpy(buffer, query.raw, query.rawBytes);
  free(query.raw);
  free(query.text);
  return result;
}

int gotunerParamBind(gotunerParamHandle_t *handle, const char *key) {
  if (!handle || !key) return abiInvalidArgument;
  settingsQuery query = {.kind = queryFind, .key = key};
  int result = hostRunInGo(goQuery, &query);
  if (result == abiSuccess) *handle = (gotunerParamHandle_t)query.handle;
  return result;
}

#define INTEGER_GETTER(name, type)                                      \
  int gotunerParamGet##name(gotunerParamHandle_t handle, type *value) { \
    return getRaw(handle, #name, value, sizeof *value, &(int){0});      \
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
  return getText((settingsQuery){.kind = queryValue, .handle = (uintptr_t)handle, .type = "Str"}, strSlot, value);
}

int gotunerParamGet(gotunerParamHandle_t handle, void *buffer, int capacity, int *length) {
  return getRaw(handle, NULL, buffer, capacity, length);
}

int gotunerParamGetParameter(const char *key, const char **value, int *length) {
  if (!key || !value || !length) return abiInvalidArgument;
  *value = NULL;
  int result = getText((settingsQuery){.kind = queryValue, .key = key}, parameterSlot, value);
  *length = *value ? (int)strlen(*value) : 0;
  return result;
}

int gotunerParamGetAllParameterKeys(const char ***keys, int *count) {
  if (!keys || !count) return abiInvalidArgument;
  settingsQuery query = {.kind = queryKeys};
  int result = hostRunInGo(goQuery, &query);
  if (result == abiSuccess && (result = keep(keysSlot, query.raw)) == abiSuccess) {
    *keys = query.raw;
    *count = query.rawBytes / (int)sizeof(char *);
  }
  return result;
}

void gotunerParamDumpAll(void) {
  settingsQuery query = {.kind = queryDump};
  if (hostRunInGo(goQuery, &query) == abiSuccess) fputs(query.text, stdout);
  free(query.text);
}

int gotunerGetVersion(const char **version) { return getText((settingsQuery){.kind = queryVersion}, versionSlot, version); }
