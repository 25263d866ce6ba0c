/* Commands that use the tuner ABI. Contexts live in numbered slots; a slot that was never set holds NULL. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

enum { maxCells = 256, untouchedChannels = -7 };

static void *contexts[numSlots];
abiLogger logger = logToStdout;
static float offered[maxCells];
static int algorithms, protocols;

void **tunerSlot(int slot) { return &contexts[slot]; }
static void **slot(void) { return tunerSlot(number() % numSlots); }

/* open ABI: prints the tuner's name, or why there is none. */
static void openLibrary(void) {
  if (!tunerOpen(&tuner, libraryPath, number())) {
    puts(dlerror());
    return;
  }
  const abiTunerV3 *anyVersion = tuner.symbol;
  puts(anyVersion->name);
}

static void closeLibrary(void) { printf("%d\n", dlclose(tuner.library)); }
static void dropLogger(void) { logger = NULL; }

/* Takes RELEASE PATH, and loads that library of fakes/ as that release. */
static void *loadFake(int scope) {
  int release = number();
  void *library = dlopen(restOfLine(), RTLD_NOW | scope);
  if (!library) {
    puts(dlerror());
    exit(2);
  }
  *(int *)dlsym(library, "fakeRelease") = release;
  return library;
}

/* caller RELEASE PATH: later inits come from this library. */
static void setCaller(void) { logger = dlsym(loadFake(RTLD_LOCAL), "fakeLogger"); }

/* bystander RELEASE PATH: loads a library that makes no init, and whose symbols every other one can see. */
static void loadBystander(void) { loadFake(RTLD_GLOBAL); }

/* loader-state: whether dlerror has an error to report, and whether ncclGetVersion is a global symbol. */
static void printLoaderState(void) {
  bool hasError = dlerror() != NULL;
  printf("%d %d\n", hasError, dlsym(RTLD_DEFAULT, "ncclGetVersion") != NULL);
}

/* comm-id ID: sets the id of later communicators. */
static void setCommId(void) { tuner.commId = number(); }

/* load NAME: loads a library as NCCL loads the CUDA driver or a network plugin. */
static void loadLibrary(void) {
  if (!dlopen(restOfLine(), RTLD_NOW | RTLD_LOCAL)) puts(dlerror());
}

/* edited-constants: prints NUMBER=VALUE for each of the model's constants that an init changed. Each starts as its
 * number, from 1. */
static void printEditedConstants(void) {
  for (int i = 0; i < constantsOfV7; i++) {
    if (tuner.editedConstants[i] != 0) printf(" %d=%g", i + 1, tuner.editedConstants[i]);
  }
  putchar('\n');
}

/* chunk SLOT COLLECTIVE BYTES ALGORITHM PROTOCOL CHANNELS CHUNK: prints the result and the chunk's size, or none. */
static void askForChunk(void) {
  const abiTunerV6 *v6 = tuner.symbol;
  if (tuner.abi < 6 || !v6->getChunkSize) {
    puts("none");
    return;
  }
  void *context = *slot();
  int collective = number();
  size_t bytes = number();
  int algorithm = number();
  int protocol = number();
  int channels = number();
  size_t chunkBytes = number();
  int result = v6->getChunkSize(context, collective, bytes, algorithm, protocol, channels, &chunkBytes);
  printf("%d %zu\n", result, chunkBytes);
}

/* init SLOT NODES RANKS */
static void init(void) {
  void **context = slot();
  size_t nodes = number();
  size_t ranks = number();
  printf("%d\n", tunerInit(&tuner, context, nodes, ranks, logger));
}

/* finalize SLOT */
static void finalize(void) {
  void **context = slot();
  printf("%d\n", tunerFinalize(&tuner, *context));
  *context = NULL;
}

/* offer ALGORITHMS PROTOCOLS COST... */
static void offer(void) {
  algorithms = number();
  protocols = number();
  for (int cell = 0; cell < algorithms * protocols && cell < maxCells; cell++) offered[cell] = strtof(word(), NULL);
}

/* Prints the result, the channels, and INDEX=COST for each cell that changed. */
static void askAndPrint(void *context, int collective, size_t bytes, int pipeOps, int regBuff) {
  /* On the heap and of exact size, so that the memory checkers see any stray access. */
  size_t cells = algorithms * protocols;
  float *costs = malloc(cells * sizeof *costs);
  memcpy(costs, offered, cells * sizeof *costs);
  int channels = untouchedChannels;
  int result = tunerAsk(&tuner, context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, &channels);
  flockfile(stdout);
  printf("%d %d", result, channels);
  for (size_t cell = 0; cell < cells; cell++) {
    if (memcmp(&costs[cell], &offered[cell], sizeof *costs) != 0) printf(" %zu=%g", cell, costs[cell]);
  }
  putchar('\n');
  funlockfile(stdout);
  free(costs);
}

/* ask SLOT COLLECTIVE BYTES PIPEOPS REGBUFF */
static void ask(void) {
  void *context = *slot();
  int collective = number();
  size_t bytes = number();
  int pipeOps = number();
  int regBuff = number();
  askAndPrint(context, collective, bytes, pipeOps, regBuff);
}

/* null-arguments SLOT */
static void passNullArguments(void) {
  void *context = *slot();
  float costs[numCells] = {0};
  int channels = 0;
  printf("%d ", tunerAsk(&tuner, context, allreduce, 1, 1, NULL, abiNumAlgorithms, abiNumProtocols, 0, &channels));
  printf("%d ", tunerAsk(&tuner, context, allreduce, 1, 1, costs, abiNumAlgorithms, abiNumProtocols, 0, NULL));
  printf("%d\n", tunerInit(&tuner, NULL, 1, 8, logger));
}

static pthread_barrier_t startLine;

static void *liveOneCommunicator(void *ranks) {
  void *context;
  pthread_barrier_wait(&startLine);
  int result = tunerInit(&tuner, &context, 1, (size_t)ranks, logger);
  if (result == abiSuccess) askAndPrint(context, allreduce, 1024, 1, 0);
  tunerFinalize(&tuner, context);
  return NULL;
}

/* threads COUNT: at once, each makes a communicator of 2, 3, 4... ranks and asks about an allreduce of 1 KiB. */
static void runThreads(void) {
  size_t count = number() % numSlots;
  pthread_t threads[numSlots];
  pthread_barrier_init(&startLine, NULL, count);
  for (size_t i = 0; i < count; i++) pthread_create(&threads[i], NULL, liveOneCommunicator, (void *)(i + 2));
  for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&startLine);
}

static void *obeyOnThread(void *unused) {
  obey();
  return unused;
}

/* on-thread COMMAND...: obeys a command on a new thread. */
static void runOnThread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, obeyOnThread, NULL);
  pthread_join(thread, NULL);
}

/* fork: the child obeys the following commands, until exit-child. */
static void forkChild(void) {
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    alarm(20); /* turns a hang into a failure */
    return;
  }
  int status;
  waitpid(child, &status, 0);
  printf("%d\n", status);
}

static void exitChild(void) { _exit(0); }

const command tunerCommands[] = {
    {"open", openLibrary},
    {"close", closeLibrary},
    {"drop-logger", dropLogger},
    {"caller", setCaller},
    {"bystander", loadBystander},
    {"loader-state", printLoaderState},
    {"comm-id", setCommId},
    {"load", loadLibrary},
    {"edited-constants", printEditedConstants},
    {"chunk", askForChunk},
    {"init", init},
    {"finalize", finalize},
    {"offer", offer},
    {"ask", ask},
    {"threads", runThreads},
    {"on-thread", runOnThread},
    {"fork", forkChild},
    {"exit-child", exitChild},
    {"null-arguments", passNullArguments},
    {NULL, NULL},
};
