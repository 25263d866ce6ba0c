/* Commands that use gotuner.h. Each prints the result code first. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gotuner.h"
#include "gotuner_private.h"
#include "host.h"

#define API(name) ((__typeof__(&name))symbol(#name))

static gotunerParamHandle_t bound;

/* bind KEY: also prints whether the handle changed. */
static void bindKey(void) {
  gotunerParamHandle_t before = bound;
  int result = API(gotunerParamBind)(&bound, word());
  printf("%d %d\n", result, bound != before);
}

/* The value is on the heap, so that the memory checkers see a write of the wrong width. */
#define TRY_GETTER(name, type, format)                          \
  if (strcmp(wanted, #name) == 0) {                             \
    type *value = calloc(1, sizeof *value);                     \
    int result = API(gotunerParamGet##name)(bound, value);      \
    printf("%d %" format " ", result, *value);                  \
    printf("%d ", API(gotunerParamGet##name)(NULL, value));     \
    printf("%d\n", API(gotunerParamGet##name)(bound, NULL));    \
    free(value);                                                \
  }

/* get-integer TYPE: the result and value, then the results with a NULL handle and a NULL output. */
static void getInteger(void) {
  const char *wanted = word();
  TRY_GETTER(I8, int8_t, PRId8)
  TRY_GETTER(I16, int16_t, PRId16)
  TRY_GETTER(I32, int32_t, PRId32)
  TRY_GETTER(I64, int64_t, PRId64)
  TRY_GETTER(U8, uint8_t, PRIu8)
  TRY_GETTER(U16, uint16_t, PRIu16)
  TRY_GETTER(U32, uint32_t, PRIu32)
  TRY_GETTER(U64, uint64_t, PRIu64)
}

static void getString(void) {
  const char *value = "untouched";
  int result = API(gotunerParamGetStr)(bound, &value);
  printf("%d %s\n", result, value);
}

/* get-raw CAPACITY: the length, then the bytes in hexadecimal. */
static void getRaw(void) {
  int capacity = number();
  int length = -1;
  unsigned char *buffer = malloc(capacity + !capacity);
  int result = API(gotunerParamGet)(bound, buffer, capacity, &length);
  printf("%d %d ", result, length);
  for (int i = 0; i < length; i++) printf("%02x", buffer[i]);
  putchar('\n');
  free(buffer);
}

static void *printParameter(void *key) {
  const char *value = "untouched";
  int length = -1;
  int result = API(gotunerParamGetParameter)(key, &value, &length);
  printf("%d %d %s\n", result, length, value ? value : "NULL");
  return NULL;
}

static void getParameter(void) { printParameter((void *)word()); }

/* two-threads KEY OTHER: reads KEY, lets another thread read OTHER, and then prints the first string. */
static void readOnTwoThreads(void) {
  const char *value;
  int length;
  pthread_t other;
  API(gotunerParamGetParameter)(word(), &value, &length);
  pthread_create(&other, NULL, printParameter, (void *)word());
  pthread_join(other, NULL);
  puts(value);
}

static void listKeys(void) {
  const char **keys;
  int count = 0;
  printf("%d\n", API(gotunerParamGetAllParameterKeys)(&keys, &count));
  for (int i = 0; i < count; i++) puts(keys[i]);
}

static void dump(void) { API(gotunerParamDumpAll)(); }

static void printVersion(void) {
  const char *version = "";
  int result = API(gotunerGetVersion)(&version);
  printf("%d %s\n", result, version);
}

static void printInitRecord(void) {
  const char *record = "untouched";
  int result = API(gotunerGetInitRecord)(&record);
  printf("%d %s\n", result, record);
}

/* null-params KEY: a result for each way of passing NULL, or a handle that was never bound. */
static void passNulls(void) {
  const char *key = word(), *text, **keys;
  char buffer[64];
  int length;
  int results[] = {
      API(gotunerParamBind)(NULL, key),
      API(gotunerParamBind)(&bound, NULL),
      API(gotunerParamGetStr)(NULL, &text),
      API(gotunerParamGetStr)(bound, NULL),
      API(gotunerParamGetStr)((gotunerParamHandle_t)buffer, &text),
      API(gotunerParamGet)(NULL, buffer, sizeof buffer, &length),
      API(gotunerParamGet)(bound, NULL, sizeof buffer, &length),
      API(gotunerParamGet)(bound, buffer, sizeof buffer, NULL),
      API(gotunerParamGetParameter)(NULL, &text, &length),
      API(gotunerParamGetParameter)(key, NULL, &length),
      API(gotunerParamGetParameter)(key, &text, NULL),
      API(gotunerParamGetAllParameterKeys)(NULL, &length),
      API(gotunerParamGetAllParameterKeys)(&keys, NULL),
      API(gotunerGetVersion)(NULL),
  };
  for (size_t i = 0; i < sizeof results / sizeof *results; i++) printf("%d\n", results[i]);
}

const command paramCommands[] = {
    {"bind", bindKey},   {"get-integer", getInteger},     {"get-string", getString},
    {"get-raw", getRaw}, {"get-parameter", getParameter}, {"two-threads", readOnTwoThreads},
    {"keys", listKeys},  {"dump", dump},                  {"version", printVersion},
    {"null-params", passNulls},                           {"init-record", printInitRecord},
    {NULL, NULL},
};
