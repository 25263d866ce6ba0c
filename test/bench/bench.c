/* Measures tuner plugins side by side, each in a fresh process: bench EMPTY OURS [PEER]. */
#include <assert.h>
#include <dlfcn.h>
#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "play.h"

enum { numCalls = 1 << 16, rounds = 5, gapSamples = 2000, laterInits = 200, nodes = 2, ranks = 16 };
enum { broadcast = 0, allgather = 2 };

typedef struct {
  size_t bytes;
  int collective;
  short pipeOps, regBuff;
} call;

typedef struct {
  double hotNs, ringReductionNs, otherNs, gapNs, gapP99Ns, openMs, firstInitMs, laterInitMs, residentMB, threads;
} figures;

static call calls[numCalls]; /* too many for the branch predictor to learn */

static double nowNs(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static double msSince(double startNs) { return (nowNs() - startNs) / 1e6; }

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left;
  double b = *(const double *)right;
  return (a > b) - (a < b);
}

static double quantile(double *values, int count, double q) {
  qsort(values, count, sizeof *values, ascending);
  return values[(int)(q * (count - 1))];
}

/* Sizes run from 1 KiB to 16 GiB, evenly on a log scale. */
static size_t sizeAt(double fraction) { return (size_t)exp2(10 + 24 * fraction); }

/* Tiled rules cut each collective's sizes into equal parts. Overlapping ones have random bounds and conditions. */
static void writeRule(FILE *file, int index, int count, bool overlapping) {
  int collective = index % abiNumCollectives;
  int tile = index / abiNumCollectives;
  int tiles = count / abiNumCollectives;
  double a = overlapping ? drand48() : (double)tile / tiles;
  double b = overlapping ? drand48() : (tile + 1.0) / tiles;
  size_t minBytes = sizeAt(fmin(a, b)) + !overlapping;
  size_t maxBytes = sizeAt(fmax(a, b)) + 1;

  /* A quarter of the overlapping rules name each condition, and half of all rules set channels. */
  long regBuff = overlapping && lrand48() % 4 == 0 ? lrand48() % 2 : -1;
  long pipeOps = overlapping && lrand48() % 4 == 0 ? 1 + lrand48() % 4 : -1;
  int channels = lrand48() % 2 ? -1 : 8;
  int protocol = lrand48() % abiNumProtocols;
  int algorithm = collective == allreduce && lrand48() % 2 == 0 ? treeAlgorithm : ringAlgorithm;
  fprintf(file, "%s,%zu,%zu,%s,%s,%d,-1,-1,%ld,%ld\n", collectiveNames[collective], minBytes, maxBytes,
          algorithmNames[algorithm], protocolNames[protocol], channels, pipeOps, regBuff);
}

static void writeRules(const char *path, int count, bool overlapping) {
  FILE *file = fopen(path, "w");
  for (int i = 0; i < count; i++) writeRule(file, i, count, overlapping);
  fclose(file);
}

/* Cheaper than NCCL's logger, even when that prints nothing, which favours plugins that log. */
static void discardLog(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)level, (void)subsystems, (void)file, (void)line, (void)format;
}

static double statusField(const char *name) {
  char line[256];
  double value = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, name, strlen(name)) == 0) value = atof(line + strlen(name));
  }
  fclose(status);
  return value;
}

static double timeCalls(abiGetCollInfoV4 *ask, void *context, int first, int count) {
  /* NCCL builds a table per call. Reusing one would make each call wait for the store of the one before. */
  enum { numTables = 16, paddedCells = 32 }; /* each table fills two cache lines */
  static_assert((int)numCells <= (int)paddedCells, "a table needs room for each cell");
  static _Alignas(128) float tables[numTables][paddedCells];
  int channels = 0;
  /* The zeros that earlier calls wrote stay. Ring starts at zero, or beside a Tree of zero it would look penalized. */
  for (int i = 0; first == 0 && i < numTables; i++) {
    offerRingAndTree(tables[i], allreduce);
    memset(&tables[i][ringAlgorithm * abiNumProtocols], 0, abiNumProtocols * sizeof(float));
  }
  double start = nowNs();
  for (const call *c = &calls[first], *end = c + count; c < end; c++) {
    float *costs = tables[(size_t)(c - calls) % numTables];
    ask(context, c->collective, c->bytes, c->pipeOps, costs, abiNumAlgorithms, abiNumProtocols, c->regBuff, &channels);
  }
  return (nowNs() - start) / count;
}

/* Each of the next three stops sampling after a time, so that a slow plugin does not take hours. */
static double samples[gapSamples];

static void measureLaterInits(figures *f, loadedTuner *tuner) {
  int n = 0;
  for (double start = nowNs(); n < laterInits && msSince(start) < 100; n++) {
    void *context = NULL;
    double before = nowNs();
    tunerInit(tuner, &context, nodes, ranks, discardLog);
    samples[n] = msSince(before);
    tunerFinalize(tuner, context);
  }
  f->laterInitMs = quantile(samples, n, 0.5);
}

static double medianInHotLoop(abiGetCollInfoV4 *ask, void *context, int first, int count) {
  int n = 0;
  for (double start = nowNs(); n < gapSamples && msSince(start) < 100; n++) {
    samples[n] = timeCalls(ask, context, first, count);
  }
  return quantile(samples, n, 0.5);
}

static bool getsRingForReduction(abiGetCollInfoV4 *ask, void *context, const call *c) {
  float costs[numCells];
  int channels = 0;
  offerRingAndTree(costs, allreduce);
  ask(context, c->collective, c->bytes, c->pipeOps, costs, abiNumAlgorithms, abiNumProtocols, c->regBuff, &channels);
  const float *ring = &costs[ringAlgorithm * abiNumProtocols];
  bool isReduction = c->collective != broadcast && c->collective != allgather;
  return isReduction && (ring[0] == 0 || ring[1] == 0 || ring[2] == 0);
}

/* Moves the reductions that get Ring to the front, and returns how many there are. */
static int partitionCalls(abiGetCollInfoV4 *ask, void *context, int count) {
  int front = 0;
  for (int i = 0; i < count; i++) {
    if (!getsRingForReduction(ask, context, &calls[i])) continue;
    call moved = calls[front];
    calls[front++] = calls[i];
    calls[i] = moved;
  }
  return front;
}

/* A reduction that gets Ring is also timed apart, because the plugin must first look for NCCL's penalty on fp8. */
static void measureHotCalls(figures *f, abiGetCollInfoV4 *ask, void *context) {
  timeCalls(ask, context, 0, 16); /* warms the caches */
  bool isSlow = timeCalls(ask, context, 0, 16) > 1000;
  int batch = isSlow ? 256 : numCalls;
  f->hotNs = medianInHotLoop(ask, context, 0, batch);
  int ringReductions = partitionCalls(ask, context, batch);
  f->ringReductionNs = ringReductions ? medianInHotLoop(ask, context, 0, ringReductions) : NAN;
  f->otherNs = medianInHotLoop(ask, context, ringReductions, batch - ringReductions);
}

static void measureCallsWithGaps(figures *f, abiGetCollInfoV4 *ask, void *context) {
  int n = 0;
  for (double start = nowNs(); n < gapSamples && msSince(start) < 300; n++) {
    nanosleep(&(struct timespec){.tv_nsec = 50 * 1000}, NULL);
    samples[n] = timeCalls(ask, context, n, 1);
  }
  f->gapNs = quantile(samples, n, 0.5);
  f->gapP99Ns = quantile(samples, n, 0.99);
}

static figures measure(const char *library) {
  figures f;
  loadedTuner tuner = {0};
  void *context = NULL;
  double residentKiB = statusField("VmRSS:");

  double start = nowNs();
  bool opened = tunerOpen(&tuner, library, 0);
  f.openMs = msSince(start);
  start = nowNs();
  if (!opened || tuner.abi < 4 || tunerInit(&tuner, &context, nodes, ranks, discardLog) != abiSuccess) {
    fprintf(stderr, "cannot start %s with ABI v4 or later\n", library);
    exit(1);
  }
  f.firstInitMs = msSince(start);
  f.residentMB = (statusField("VmRSS:") - residentKiB) / 1024;

  measureLaterInits(&f, &tuner);
  f.threads = statusField("Threads:") - 1;

  const abiTunerV4 *v4 = tuner.symbol;
  measureCallsWithGaps(&f, v4->getCollInfo, context);
  measureHotCalls(&f, v4->getCollInfo, context);
  return f;
}

typedef struct {
  const char *label, *library, *statsDir;
  figures runs[rounds];
} contender;

static void runInChild(contender *c, int round) {
  int status;
  fflush(stdout);
  if (fork() == 0) {
    setenv("NCCL_GOTUNER_STATS_DIR", c->statsDir, 1);
    c->runs[round] = measure(c->library);
    _exit(0);
  }
  if (wait(&status) < 0 || status != 0) exit(1);
}

static double medianAt(const contender *c, size_t offset) {
  double values[rounds];
  for (int round = 0; round < rounds; round++) {
    memcpy(&values[round], (const char *)&c->runs[round] + offset, sizeof *values);
  }
  return quantile(values, rounds, 0.5);
}
#define MEDIAN(c, field) medianAt(c, offsetof(figures, field))

static void printHeader(void) {
  printf("Medians of %d processes. Calls with 50 us gaps include the timer; "
         "the first init waits for the Go runtime to start.\n"
         "The hot loop is also timed for the reductions that get Ring, and for the other calls.\n\n", rounds);
  printf("%7s %-11s %-8s %10s %9s %9s %9s %9s %9s %9s %9s %9s %7s %7s\n", "rules", "layout", "plugin", "hot ns",
         "x empty", "ring red.", "others", "gaps ns", "gaps p99", "dlopen ms", "init ms", "again ms", "RSS MB",
         "threads");
}

static void printRow(int numRules, bool overlapping, const contender *c, const contender *empty) {
  printf("%7d %-11s %-8s", numRules, overlapping ? "overlapping" : "tiled", c->label);
  printf(" %10.1f %9.1f", MEDIAN(c, hotNs), MEDIAN(c, hotNs) / MEDIAN(empty, hotNs));
  printf(" %9.1f %9.1f", MEDIAN(c, ringReductionNs), MEDIAN(c, otherNs));
  printf(" %9.0f %9.0f", MEDIAN(c, gapNs), MEDIAN(c, gapP99Ns));
  printf(" %9.2f %9.2f %9.3f", MEDIAN(c, openMs), MEDIAN(c, firstInitMs), MEDIAN(c, laterInitMs));
  printf(" %7.1f %7.0f\n", MEDIAN(c, residentMB), MEDIAN(c, threads));
}

/* Prints what the events of one collective cost, with the tuner's call and the making of the events. */
static void printProfilerCost(const char *library, const char *statsDir) {
  enum { channels = 16, batch = 1000, batches = 101 };
  setenv("NCCL_GOTUNER_STATS_DIR", statsDir, 1);
  loadedTuner tuner = {0};
  if (!tunerOpen(&tuner, library, 0)) exit(1);
  player rank = {.profiler = dlsym(tuner.library, "ncclProfiler_v5"), .tuner = &tuner};
  int mask;
  if (!rank.profiler) return;
  if (rank.profiler->init(&rank.context, tuner.commId, &mask, NULL, nodes, ranks, 0, discardLog)) exit(1);
  if (tunerInit(&tuner, &rank.tunerContext, nodes, ranks, discardLog)) exit(1);

  uint64_t gpuNs = 1;
  for (int n = 0; n < batches; n++) {
    double start = nowNs();
    for (int i = 0; i < batch; i++, gpuNs += 2) playAllreduce(&rank, calls[i].bytes, channels, gpuNs, gpuNs + 1);
    samples[n] = (nowNs() - start) / batch;
  }
  printf("\nWith the profiler, all events of a collective on %d channels take %.0f ns in a hot loop.\n", channels,
         quantile(samples, batches, 0.5));
  rank.profiler->finalize(rank.context); /* or its thread would go on writing to the folder */
}

static int removeEntry(const char *path, const struct stat *info, int type, struct FTW *position) {
  (void)info, (void)type, (void)position;
  return remove(path);
}

int main(int argc, char **argv) {
  char dir[] = "/tmp/gotuner-bench-XXXXXX";
  char rules[sizeof dir + sizeof "/rules.conf"];
  if (argc < 3 || !mkdtemp(dir)) return 2;
  snprintf(rules, sizeof rules, "%s/rules.conf", dir);
  setenv("NCCL_TUNER_CONFIG_FILE", rules, 1);
  for (int i = 0; i < numCalls; i++) {
    calls[i].bytes = sizeAt(drand48());
    calls[i].collective = lrand48() % abiNumCollectives;
    calls[i].pipeOps = 1;
    calls[i].regBuff = lrand48() % 2;
  }

  const contender all[] = {
      {.label = "empty", .library = argv[1], .statsDir = ""},
      {.label = "gotuner", .library = argv[2], .statsDir = ""},
      {.label = "+ stats", .library = argv[2], .statsDir = dir},
      {.label = "peer", .library = argv[3], .statsDir = ""},
  };
  int count = argc > 3 ? 4 : 3;
  /* The children write their figures here. */
  contender *contenders = mmap(NULL, sizeof all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  memcpy(contenders, all, sizeof all);

  printHeader();
  for (int numRules = 10; numRules <= 100000; numRules *= 100) {
    for (int overlapping = 0; overlapping <= 1; overlapping++) {
      writeRules(rules, numRules, overlapping);
      /* The contenders take turns, so that a change in the machine's load reaches them all. */
      for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < count; i++) runInChild(&contenders[i], round);
      }
      for (int i = 0; i < count; i++) printRow(numRules, overlapping, &contenders[i], &contenders[0]);
    }
  }
  writeRules(rules, 10, false);
  /* The profiler's threads write to the folder until their process has ended. */
  fflush(stdout);
  if (fork() == 0) {
    printProfilerCost(argv[2], dir);
    exit(0);
  }
  int status;
  if (wait(&status) < 0 || status != 0) return 1;
  return nftw(dir, removeEntry, 4, FTW_DEPTH | FTW_PHYS);
}
