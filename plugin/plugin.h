/* What the plugin's C files and its Go side share. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "costtable.h"
#include "counters.h"

/* What the per-call path may need to say about a rule. One array serves all of a policy's communicators. */
typedef struct {
  uint32_t line;
  uint8_t warned, confirmed; /* set atomically, once */
  char cell[22];
} ruleNote;

/* A communicator's tuner. All that it points to lives as long as the process, except its stats. */
typedef struct {
  costtableClient client; /* first, so that NCCL's context is also the lookup's */
  abiLogger logger;
  const char *source;
  ruleNote *notes;
  uint32_t numRules, maxWarnings;
  bool confirm;
  statsCounters *stats; /* NULL unless calls are counted */
  size_t statsBytes;
} tuner;

/* Go fills in the tuner and the texts, which the caller frees. */
typedef struct {
  uint64_t commId;
  size_t ranks, nodes;
  tuner *tuner;
  char *warnings; /* a line each */
  char *failure, *summary;
} initRequest;

typedef enum { queryFind, queryValue, queryKeys, queryDump, queryVersion } queryKind;

/* A question about the settings. Go allocates text and raw, which the caller frees. */
typedef struct {
  queryKind kind;
  const char *key;  /* in, for queryFind and for queryValue without a handle */
  uintptr_t handle; /* in, or out from queryFind */
  const char *type; /* in: unless NULL, the type that the setting must have */
  char *text;
  void *raw;
  int rawBytes;
} settingsQuery;

/* entry.go. Each returns an NCCL result, and may be called only through hostRunInGo. */
int goInit(void *request);
int goQuery(void *query);

/* host.c */
bool hostIsForkedChild(void);
int hostRunInGo(int (*entry)(void *), void *argument);
void hostRestoreFileLimit(void);

/* log.c */
void logInfo(abiLogger logger, const char *text);
void logWarnings(abiLogger logger, char *lines, bool mention); /* mention: on stderr, if NCCL hides warnings */
void logFailure(abiLogger logger, const char *text);
void logConfirmation(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* observe.c */
void observeCalls(tuner *tuner);

#endif
