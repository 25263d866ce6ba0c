/* A stand-in for nccl-tests that needs no GPU. It loads the real plugin, lets it choose, and prints times from a model.
 *
 * The default is ring/ll128 everywhere, and ring/simple is 20% faster from 4 MiB to 16 MiB. From 4 ranks on,
 * tree/simple is that instead. NCCL_TESTS_SPLIT cuts the processes into groups, and each node holds a run of them.
 * STANDIN_NO_PATHS makes it load the plugin by name only, as NCCL 2.27.3 does.
 * STANDIN_HANG, STANDIN_CRASH and STANDIN_WRONG name a cell, by index, that misbehaves so.
 * STANDIN_OPT_IN names one that has the cost by which NCCL marks it as opt-in. */
#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tuner.h"

enum { treeSimple = 2, ringLL128 = 4, ringSimple = 5 };

static long variable(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

typedef struct {
  long nodes, ranks;
} shape;

static long groupOf(long rank) {
  const char *split = getenv("NCCL_TESTS_SPLIT");
  long number;
  if (split && sscanf(split, "DIV %ld", &number) == 1) return rank / number;
  if (split && sscanf(split, "MOD %ld", &number) == 1) return rank % number;
  return 0;
}

static long nodeOf(long rank, shape all) { return rank * all.nodes / all.ranks; }

static shape shapeOfGroup(long group, shape all) {
  shape own = {0, 0};
  for (long rank = 0, lastNode = -1; rank < all.ranks; rank++) {
    if (groupOf(rank) != group) continue;
    own.ranks++;
    own.nodes += nodeOf(rank, all) != lastNode;
    lastNode = nodeOf(rank, all);
  }
  return own;
}

static int choose(const loadedTuner *tuner, void *context, size_t bytes) {
  float costs[numCells];
  int channels = 0, best = ringLL128;
  offerRingAndTree(costs, allreduce);
  costs[ringLL128] = 1;
  if (getenv("STANDIN_OPT_IN")) costs[variable("STANDIN_OPT_IN", 0)] = FLT_MAX / 2;
  if (tuner->symbol) {
    tunerAsk(tuner, context, allreduce, bytes, 1, costs, abiNumAlgorithms, abiNumProtocols, 0, &channels);
  }
  for (int cell = 0; cell < numCells; cell++) {
    if (costs[cell] >= 0 && costs[cell] < costs[best]) best = cell;
  }
  return best;
}

static double micros(int cell, size_t bytes, long ranks) {
  int winner = ranks >= 4 ? treeSimple : ringSimple;
  double factor = cell == ringLL128 ? 1 : cell == winner && bytes >= 4 << 20 && bytes <= 16 << 20 ? 0.8 : 1.3;
  return (20 + bytes / 1e5) * factor * (1 + 0.01 * (drand48() - 0.5));
}

int main(int argc, char **argv) {
  size_t first = 0, last = 0, factor = 2;
  for (int option; (option = getopt(argc, argv, "b:e:f:c:n:")) != -1;) {
    if (option == '?') {
      puts("USAGE: all_reduce_perf");
      return 0; /* as nccl-tests does */
    }
    if (option == 'b') first = atol(optarg);
    if (option == 'e') last = atol(optarg);
    if (option == 'f') factor = atol(optarg);
  }
  long rank = variable("OMPI_COMM_WORLD_RANK", variable("SLURM_PROCID", 0));
  shape all = {.nodes = variable("SLURM_STEP_NUM_NODES", 1),
               .ranks = variable("OMPI_COMM_WORLD_SIZE", variable("SLURM_STEP_NUM_TASKS", 1))};
  shape own = shapeOfGroup(groupOf(rank), all);
  loadedTuner tuner = {0};
  void *context = NULL;
  /* Like NCCL, it runs untuned if the library is missing. */
  const char *plugin = getenv("NCCL_TUNER_PLUGIN");
  bool loadable = plugin && !(getenv("STANDIN_NO_PATHS") && strchr(plugin, '/'));
  bool opened = loadable && tunerOpen(&tuner, plugin, 0);
  if (opened && tunerInit(&tuner, &context, own.nodes, own.ranks, NULL) != abiSuccess) return 3;
  if (rank != 0 && !freopen("/dev/null", "w", stdout)) return 3;
  setvbuf(stdout, NULL, _IONBF, 0);
  srand48(getpid() ^ time(NULL));

  printf("# nccl-tests version 2.19.6 nccl-headers=23203 nccl-library=23203\n");
  printf("# Collective test starting: %s\n", program_invocation_short_name);
  printf("# nThread 1 nGpus 1 minBytes %zu maxBytes %zu step: %zu(factor) agg iters: 1 validation: 1 graph: 0\n",
         first, last, factor);
  for (long r = 0; r < all.ranks; r++) {
    printf("#  Rank %2ld Group %2ld Pid %6ld on node%ld device %2ld [0000:%02lx:00] Stand-in\n", r, groupOf(r),
           getpid() + r, nodeOf(r, all), r, r);
  }
  if (getenv("NCCL_DEBUG")) puts("node:1:1 [0] NCCL INFO 8 coll channels, 8 collnet channels, 0 nvls channels");
  printf("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n");
  int failures = 0;
  for (size_t bytes = first; bytes && bytes <= last; bytes *= factor) {
    printf("%12zu  %12zu     float     sum      -1", bytes, bytes / 4);
    int cell = choose(&tuner, context, bytes), wrong = cell == variable("STANDIN_WRONG", -1);
    if (cell == variable("STANDIN_HANG", -1)) sleep(600);
    if (cell == variable("STANDIN_CRASH", -1)) return 3;
    for (int half = 0; half < 2; half++) {
      printf("  %7.2f    1.00    1.00  %6d", micros(cell, bytes, own.ranks), wrong);
    }
    putchar('\n');
    failures += wrong;
  }
  printf("# Out of bounds values : %d %s\n", failures, failures ? "FAILED" : "OK");
  return failures && rank == 0;
}
