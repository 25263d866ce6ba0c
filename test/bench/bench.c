/* Measures tuner plugins side by side, each in a fresh process: bench EMPTY OURS [PEER]. */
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

#include "tuner.h"

enum { numCalls = 1 << 16, rounds = 5, gapSamples = 2000, laterInits = 200, nodes = 2, ranks = 16 };

typedef struct {
  size_t bytes;
  int collective;
  short pipeOps, regBuff;
} call;

typedef struct {
  double hotNs, gapNs, gapP99Ns, openMs, firstInitMs, laterInitMs, residentMB, threads;
} figures;

static call calls[numCalls]; /* too many for the branch predictor to learn */

static double nowNs(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double quantile(double *values, int count, double q) {
  qsort(values, count, sizeof *values, ascending);
  return values[(int)(q * (count - 1))];
}

/* Sizes run from 1 KiB to 16 GiB, evenly on a log scale. */
static size_t sizeAt(double fraction) { return (size_t)exp2(10 + 24 * fraction); }

/* Tiled rules cut each collective's sizes into equal parts. Overlapping ones have random bounds and conditions. */
static void writeRules(const char *path, int count, bool overlapping) {
  FILE *file = fopen(path, "w");
  int tiles = count / abiNumCollectives;
  for (int i = 0; i < count; i++) {
    int collective = i % abiNumCollectives, tile = i / abiNumCollectives;
    double a = overlapping ? drand48() : (double)tile / tiles, b = overlapping ? drand48() : (tile + 1.0) / tiles;
    fprintf(file, "%s,%zu,%zu,%s,%s,%d,-1,-1,%ld,%ld\n", collectiveNames[collective], sizeAt(fmin(a, b)) + !overlapping,
            sizeAt(fmax(a, b)) + 1, algorithmNames[collective == 4 ? lrand48() % 2 : 1], protocolNames[lrand48() % 3],
            lrand48() % 2 ? -1 : 8, overlapping && lrand48() % 4 == 0 ? 1 + lrand48() % 4 : -1,
            overlapping && lrand48() % 4 == 0 ? lrand48() % 2 : -1);
  }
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
  enum { numTables = 16 };
  static _Alignas(128) float tables[numTables][32];
  int channels = 0;
  for (int i = 0; first == 0 && i < numTables; i++) offerRingAndTree(tables[i], 4);
  double start = nowNs();
  for (const call *c = &calls[first], *end = c + count; c < end; c++) {
    float *costs = tables[(size_t)(c - calls) % numTables];
    ask(context, c->collective, c->bytes, c->pipeOps, costs, abiNumAlgorithms, abiNumProtocols, c->regBuff, &channels);
  }
  return (nowNs() - start) / count;
}

static figures measure(const char *library) {
  figures f;
  loadedTuner tuner = {0};
  void *context = NULL, *later = NULL;
  static double samples[gapSamples];
  double resident = statusField("VmRSS:"), start = nowNs();
  bool opened = tunerOpen(&tuner, library, 0);
  f.openMs = (nowNs() - start) / 1e6;
  start = nowNs();
  if (!opened || tuner.abi < 4 || tunerInit(&tuner, &context, nodes, ranks, discardLog) != abiSuccess) {
    fprintf(stderr, "cannot start %s with ABI v4 or later\n", library);
    exit(1);
  }
  f.firstInitMs = (nowNs() - start) / 1e6;
  f.residentMB = (statusField("VmRSS:") - resident) / 1024;

  int n;
  for (n = 0, start = nowNs(); n < laterInits && nowNs() - start < 1e8; n++) {
    double before = nowNs();
    tunerInit(&tuner, &later, nodes, ranks, discardLog);
    samples[n] = (nowNs() - before) / 1e6;
    tunerFinalize(&tuner, later);
  }
  f.laterInitMs = quantile(samples, n, 0.5);
  f.threads = statusField("Threads:") - 1;

  abiGetCollInfoV4 *ask = ((const abiTunerV4 *)tuner.symbol)->getCollInfo;
  timeCalls(ask, context, 0, 16);
  int batch = timeCalls(ask, context, 0, 16) > 1000 ? 256 : numCalls; /* slow plugins get fewer */
  for (n = 0, start = nowNs(); n < gapSamples && nowNs() - start < 1e8; n++) samples[n] = timeCalls(ask, context, 0, batch);
  f.hotNs = quantile(samples, n, 0.5);

  for (n = 0, start = nowNs(); n < gapSamples && nowNs() - start < 3e8; n++) {
    nanosleep(&(struct timespec){.tv_nsec = 50 * 1000}, NULL);
    samples[n] = timeCalls(ask, context, n, 1);
  }
  f.gapNs = quantile(samples, n, 0.5);
  f.gapP99Ns = quantile(samples, n, 0.99);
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
  for (int round = 0; round < rounds; round++) values[round] = *(const double *)((const char *)&c->runs[round] + offset);
  return quantile(values, rounds, 0.5);
}
#define MEDIAN(c, field) medianAt(c, offsetof(figures, field))

static int removeEntry(const char *path, const struct stat *info, int type, struct FTW *position) {
  (void)info, (void)type, (void)position;
  return remove(path);
}

int main(int argc, char **argv) {
  char dir[] = "/tmp/gotuner-bench-XXXXXX", rules[64];
  if (argc < 3 || !mkdtemp(dir)) return 2;
  snprintf(rules, sizeof rules, "%s/rules.conf", dir);
  setenv("NCCL_TUNER_CONFIG_FILE", rules, 1);
  for (int i = 0; i < numCalls; i++) calls[i] = (call){sizeAt(drand48()), lrand48() % abiNumCollectives, 1, lrand48() % 2};

  const contender all[] = {
      {.label = "empty", .library = argv[1], .statsDir = ""},
      {.label = "gotuner", .library = argv[2], .statsDir = ""},
      {.label = "+ stats", .library = argv[2], .statsDir = dir},
      {.label = "peer", .library = argv[3], .statsDir = ""},
  };
  int count = argc > 3 ? 4 : 3;
  contender *contenders = mmap(NULL, sizeof all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  memcpy(contenders, all, sizeof all);

  printf("Medians of %d processes. Calls with 50 us gaps include the timer; the first init waits for the Go runtime to start.\n\n", rounds);
  printf("%7s %-11s %-8s %10s %9s %9s %9s %9s %9s %9s %7s %7s\n", "rules", "layout", "plugin", "hot ns", "x empty", "gaps ns",
         "gaps p99", "dlopen ms", "init ms", "again ms", "RSS MB", "threads");
  for (int numRules = 10; numRules <= 100000; numRules *= 100) {
    for (int overlapping = 0; overlapping <= 1; overlapping++) {
      writeRules(rules, numRules, overlapping);
      for (int turn = 0; turn < rounds * count; turn++) runInChild(&contenders[turn % count], turn / count);
      for (const contender *c = contenders; c < contenders + count; c++) {
        printf("%7d %-11s %-8s %10.1f %9.1f %9.0f %9.0f %9.2f %9.2f %9.3f %7.1f %7.0f\n", numRules, overlapping ? "overlapping" : "tiled",
               c->label, MEDIAN(c, hotNs), MEDIAN(c, hotNs) / MEDIAN(contenders, hotNs), MEDIAN(c, gapNs), MEDIAN(c, gapP99Ns),
               MEDIAN(c, openMs), MEDIAN(c, firstInitMs), MEDIAN(c, laterInitMs), MEDIAN(c, residentMB), MEDIAN(c, threads));
      }
    }
  }
  return nftw(dir, removeEntry, 4, FTW_DEPTH | FTW_PHYS);
}
