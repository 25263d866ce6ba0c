/* Commands that use the profiler ABI. Contexts live in numbered slots, and so do the handles of events, where slot 0
 * always holds NULL. A name of "-" stands for NULL. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"
#include "nccl_profiler_abi.h"
#include "play.h"

enum { numHandles = 1 << 16 };

static void *contexts[numSlots];
static void *handles[numHandles];
static int mask;
static void *latestGroup;

/* Each slot has a stream, for the fake CUDA driver. */
static fakeStream streams[numSlots];

static const abiProfilerV5 *profiler(void) { return symbol("ncclProfiler_v5"); }
static void **handleSlot(void) { return &handles[number() % numHandles]; }

static const char *name(void) {
  const char *text = word();
  return strcmp(text, "-") == 0 ? NULL : text;
}

/* profiler-init SLOT NODES RANKS RANK */
static void init(void) {
  void **context = &contexts[number() % numSlots];
  int nodes = number();
  int ranks = number();
  int rank = number();
  printf("%d\n", profiler()->init(context, tuner.commId, &mask, NULL, nodes, ranks, rank, logger));
}

/* profiler-finalize SLOT */
static void finalize(void) {
  void **context = &contexts[number() % numSlots];
  printf("%d\n", *context ? profiler()->finalize(*context) : abiSuccess);
  *context = NULL;
}

static void printMask(void) { printf("%d\n", mask); }

/* set-mask MASK: does what an operator can do through RAS. */
static void setMask(void) { mask = number(); }

static pthread_barrier_t profilersStarted;
static int numRanks, results[numSlots];

static void *initOneRank(void *argument) {
  int rank = (intptr_t)argument;
  profiler()->init(&contexts[rank], tuner.commId, &mask, NULL, 1, numRanks, rank, logger);
  pthread_barrier_wait(&profilersStarted);
  results[rank] = tunerInit(&tuner, tunerSlot(rank), 1, numRanks, logger);
  return NULL;
}

/* init-ranks RANKS: at once, starts each rank's profiler and tuner in the slot of that number. Prints the results. */
static void initRanks(void) {
  numRanks = number() % numSlots;
  pthread_t threads[numSlots];
  pthread_barrier_init(&profilersStarted, NULL, numRanks);
  for (intptr_t rank = 0; rank < numRanks; rank++) pthread_create(&threads[rank], NULL, initOneRank, (void *)rank);
  for (int rank = 0; rank < numRanks; rank++) pthread_join(threads[rank], NULL);
  pthread_barrier_destroy(&profilersStarted);
  for (int rank = 0; rank < numRanks; rank++) printf("%d\n", results[rank]);
}

/* Takes SLOT HANDLE PARENT, and then has readDetails take the rest. */
static void startEvent(uint64_t type, void (*readDetails)(abiEvent *)) {
  void *context = contexts[number() % numSlots];
  void **handle = handleSlot();
  abiEvent event = {.type = type, .parent = *handleSlot()};
  if (readDetails) readDetails(&event);
  profiler()->startEvent(context, handle, &event);
  if (type == abiEventGroup) latestGroup = *handle;
  handles[0] = NULL;
}

/* COLLECTIVE COUNT TYPE ROOT CAPTURED */
static void readCollApi(abiEvent *event) {
  event->collApi.collective = name();
  event->collApi.count = number();
  event->collApi.dataType = name();
  event->collApi.root = number();
  event->collApi.isCaptured = number();
}

/* COLLECTIVE COUNT TYPE ALGORITHM PROTOCOL CHANNELS */
static void readColl(abiEvent *event) {
  event->coll.collective = name();
  event->coll.count = number();
  event->coll.dataType = name();
  event->coll.algorithm = name();
  event->coll.protocol = name();
  event->coll.channels = number();
  event->coll.legacyGroup = latestGroup;
}

/* DIRECTION COUNT TYPE CAPTURED, or nothing */
static void readP2pApi(abiEvent *event) {
  if (!*restOfLine()) return;
  event->p2pApi.direction = name();
  event->p2pApi.count = number();
  event->p2pApi.dataType = name();
  event->p2pApi.isCaptured = number();
}

/* CHANNEL NANOSECONDS */
static void readKernelCh(abiEvent *event) {
  event->kernelCh.channel = number();
  event->kernelCh.gpuNanos = number();
}

static void startGroupApi(void) { startEvent(abiEventGroupApi, NULL); }
static void startCollApi(void) { startEvent(abiEventCollApi, readCollApi); }
static void startP2pApi(void) { startEvent(abiEventP2pApi, readP2pApi); }
static void startP2p(void) { startEvent(abiEventP2p, NULL); }
static void startLaunch(void) { startEvent(abiEventKernelLaunch, NULL); }
static void startColl(void) { startEvent(abiEventColl, readColl); }
static void startKernelCh(void) { startEvent(abiEventKernelCh, readKernelCh); }

/* event TYPE SLOT HANDLE PARENT: starts one without details. */
static void startAny(void) { startEvent(number(), NULL); }

/* foreign-context SLOT: makes it an address of another process. */
static void setForeignContext(void) { contexts[number() % numSlots] = (void *)0x7e0000002000; }

/* kernel-stop HANDLE NANOSECONDS */
static void stopKernelCh(void) {
  void *handle = *handleSlot();
  abiEventState end = {.gpuNanos = number()};
  profiler()->recordEventState(handle, abiStateKernelChStop, &end);
  profiler()->stopEvent(handle);
}

/* stop HANDLE */
static void stopEvent(void) { profiler()->stopEvent(*handleSlot()); }

/* foreign-handle HANDLE: makes it an address of another process. */
static void setForeignHandle(void) { *handleSlot() = (void *)0x7e0000001000; }

/* Takes SLOT. */
static player readPlayer(void) {
  int slot = number() % numSlots;
  return (player){profiler(), contexts[slot], &tuner, *tunerSlot(slot), &streams[slot]};
}

/* kernel SLOT GROUP START END: launches a kernel on the slot's stream. */
static void launchKernel(void) {
  player rank = readPlayer();
  void *group = *handleSlot();
  uint64_t start = number();
  playKernel(&rank, group, start, number());
}

/* gpu-passes NANOSECONDS: lets the GPU get that far on all streams. */
static void passOnGpu(void) {
  uint64_t nanos = number();
  for (int slot = 0; slot < numSlots; slot++) __atomic_store_n(&streams[slot].passedNanos, nanos, __ATOMIC_RELEASE);
}

static fakeDriverState *driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  dlclose(library);
  return dlsym(library, "fakeDriver");
}

/* capture SLOT ON: begins or ends the capture of a graph on the slot's stream, in global mode. */
static void capture(void) {
  fakeStream *stream = &streams[number() % numSlots];
  stream->isCapturing = number();
  __atomic_store_n(&driver()->isCapturingGlobally, stream->isCapturing, __ATOMIC_RELAXED);
}

static void resetDevice(void) { __atomic_add_fetch(&driver()->resets, 1, __ATOMIC_RELAXED); }
static void printEvents(void) { printf("%d\n", __atomic_load_n(&driver()->events, __ATOMIC_RELAXED)); }
static void printHoldUps(void) { printf("%d\n", driver()->holdUps); }

/* Takes FIRST COUNT. The allreduce of number n has n floats, and runs from 1000n to 1000n + 500 on two channels. */
static void playRange(const player *rank) {
  uint64_t first = number();
  uint64_t count = number();
  for (uint64_t n = first; n < first + count; n++) playAllreduce(rank, n, 2, 1000 * n, 1000 * n + 500);
}

/* play SLOT FIRST COUNT */
static void play(void) {
  player rank = readPlayer();
  playRange(&rank);
}

/* play-steps SLOT FIRST STEPS CALLS: plays steps that last a millisecond for each call. A step is allreduces of four
 * sizes in turn, and a larger one. */
static void playSteps(void) {
  enum { callNanos = 1000 * 1000, smallestFloats = 1 << 18 };
  player rank = readPlayer();
  uint64_t first = number();
  uint64_t steps = number();
  uint64_t calls = number();
  for (uint64_t n = first * calls; n < (first + steps) * calls; n++) {
    size_t floats = smallestFloats << (n % calls == calls - 1 ? 8 : n % calls % 4);
    playAllreduce(&rank, floats, 1, (n + 1) * callNanos, (n + 1) * callNanos + callNanos / 2);
  }
}

/* play-confined SLOT FIRST COUNT: plays in a child that any system call but its exit kills. Prints the child's status,
 * or -1 if it cannot be confined. */
static void playConfined(void) {
  enum { cannotConfine = 77 };
  struct sock_filter onlyExit[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
  };
  struct sock_fprog filter = {sizeof onlyExit / sizeof *onlyExit, onlyExit};
  player rank = readPlayer();
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) {
      _exit(cannotConfine);
    }
    playRange(&rank);
    syscall(SYS_exit_group, 0);
  }
  int status;
  waitpid(child, &status, 0);
  printf("%d\n", WIFEXITED(status) && WEXITSTATUS(status) == cannotConfine ? -1 : status);
}

const command profilerCommands[] = {
    {"profiler-init", init},
    {"profiler-finalize", finalize},
    {"mask", printMask},
    {"set-mask", setMask},
    {"init-ranks", initRanks},
    {"group-api", startGroupApi},
    {"coll-api", startCollApi},
    {"p2p-api", startP2pApi},
    {"p2p", startP2p},
    {"launch", startLaunch},
    {"kernel", launchKernel},
    {"gpu-passes", passOnGpu},
    {"capture", capture},
    {"reset-device", resetDevice},
    {"events", printEvents},
    {"hold-ups", printHoldUps},
    {"coll", startColl},
    {"kernel-start", startKernelCh},
    {"kernel-stop", stopKernelCh},
    {"stop", stopEvent},
    {"foreign-handle", setForeignHandle},
    {"foreign-context", setForeignContext},
    {"event", startAny},
    {"play", play},
    {"play-steps", playSteps},
    {"play-confined", playConfined},
    {NULL, NULL},
};
