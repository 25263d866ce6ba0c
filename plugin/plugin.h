/* What the plugin's C files and its Go side share. */
#ifndef PLUGIN_H
#define PLUGIN_H

#include "communicator.h"
#include "profiler.h"

/* Go reads the communicator's identity and caller, and fills in its rules and observers. C frees the texts. */
typedef struct {
  communicator *comm;
  int abi; /* the version that NCCL speaks */
  struct {
    const void *tuner; /* its struct, or NULL if there is no base tuner */
    int abi;           /* that struct's version */
    const char *name;  /* for people; it lasts as long as the process */
    int result;        /* of its init, which C runs */
  } base;
  char *warnings;     /* a line each, or NULL */
  char *crashWarning; /* or NULL */
  char *loadedRecord; /* a whole line, or NULL if none is wanted */
  char *failedRecord; /* the same */
  char *summary;      /* on success */
  char *failure;      /* otherwise */
} initRequest;

/* Go reads the profiler's identity, and gives it a tracer or says why it cannot. */
typedef struct {
  profiler *prof;
  int rank;
  callerLibrary caller;
  char gpu[256]; /* its name, or empty */
  bool isWanted; /* whether the process records at all */
  bool hasOwnClock;
  char *warning; /* or NULL; C frees it */
} profilerRequest;

/* Go reads a switch, and offers its barriers to the process's communicators. */
typedef struct {
  outcome *outcome;
  bool isRead; /* or else it has not arrived whole, and the rest is unset */
  bool isDeclined, isLast;
} switchRequest;

typedef enum { queryFind, queryValue, queryKeys, queryDump, queryVersion, queryInitRecord } queryKind;

/* A question from one of the exported functions. Go allocates text and raw, which the caller frees. */
typedef struct {
  queryKind kind;
  const char *key;  /* in, for queryFind and for queryValue without a handle */
  uintptr_t handle; /* in, or out from queryFind */
  const char *type; /* in: unless NULL, the type that the setting must have */
  char *text;
  void *raw;
  int rawBytes;
} queryRequest;

/* entry.go. Each returns an NCCL result, and may be called only through hostRunInGo. */
int goInit(void *request);
int goBaseTunerFailed(void *request);
int goProfilerInit(void *request);
int goOfferSwitch(void *request);
int goQuery(void *query);

/* decide.c. decideCall is NCCL's getCollInfo: it never enters Go, and fails only if a base tuner does. */
abiGetCollInfoV4 decideCall;
void decideChoosePath(communicator *comm);

/* host.c. A thread of ours takes none of the host's signals. Starting one returns 0 or an errno. */
bool hostIsForkedChild(void);
int hostStartThread(pthread_t *thread, void *(*run)(void *), void *argument);
int hostRunInGo(int (*entry)(void *), void *argument);
void hostRestoreFileLimit(void);

/* log.c. If NCCL hides warnings, a process's first warning and every failure also go to stderr.
 * The warning of a crash always does. A text of several lines may be NULL, and is cut up in place. */
#define LOG_PREFIX "TUNER/gotuner: "
void logInfo(const callerLibrary *caller, const char *text);
void logWarning(const callerLibrary *caller, const char *text);
void logWarnings(const callerLibrary *caller, char *lines);
void logCrashWarning(const callerLibrary *caller, const char *text);
void logFailure(const callerLibrary *caller, char *warnings, const char *failure);

/* logfilter.c. Returns the setting that would make NCCL show warnings, or NULL if it shows them already. */
const char *logFilterRemedy(void);

/* records.c */
void recordInit(const char *line);
void recordApplied(uint32_t line, uint32_t offered, uint32_t optIn, ptrdiff_t cheapest);
void recordPassedOver(uint32_t line);

#endif
