/* A stand-in for nccl-tests that needs no GPU. It loads the real plugin, lets it choose, and prints times from a model.
 *
 * The default is ring/ll128 everywhere, and ring/simple is 20% faster from 4 MiB to 16 MiB.
 * STANDIN_NO_PATHS makes it load the plugin by name only, as NCCL 2.27.3 does.
 * STANDIN_HANG, STANDIN_CRASH and STANDIN_WRONG name a cell, by index, that misbehaves so. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tuner.h"

enum { ringLL128 = 4, ringSimple = 5 };

static long variable(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

static int choose(const loadedTuner *tuner, void *context, size_t bytes) {
  float costs[numCells];
  int channels = 0, best = ringLL128;
  offerRingAndTree(costs, allreduce);
  costs[ringLL128] = 1;
  if (tuner->symbol) {
    tunerAsk(tuner, context, allreduce, bytes, 1, costs, abiNumAlgorithms, abiNumProtocols, 0, &channels);
  }
  for (int cell = 0; cell < numCells; cell++) {
    if (costs[cell] >= 0 && costs[cell] < costs[best]) best = cell;
  }
  return best;
}

static double micros(int cell, size_t bytes) {
  double factor = cell == ringLL128 ? 1 : cell == ringSimple && bytes >= 4 << 20 && bytes <= 16 << 20 ? 0.8 : 1.3;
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
  long ranks = variable("OMPI_COMM_WORLD_SIZE", variable("SLURM_STEP_NUM_TASKS", 1));
  long nodes = variable("SLURM_STEP_NUM_NODES", 1);
  loadedTuner tuner = {0};
  void *context = NULL;
  /* Like NCCL, it runs untuned if the library is missing. */
  const char *plugin = getenv("NCCL_TUNER_PLUGIN");
  bool loadable = plugin && !(getenv("STANDIN_NO_PATHS") && strchr(plugin, '/'));
  bool opened = loadable && tunerOpen(&tuner, plugin, 0);
  if (opened && tunerInit(&tuner, &context, nodes, ranks, NULL) != abiSuccess) return 3;
  if (rank != 0 && !freopen("/dev/null", "w", stdout)) return 3;
  setvbuf(stdout, NULL, _IONBF, 0);
  srand48(getpid() ^ time(NULL));

  printf("# nccl-tests version 2.19.6 nccl-headers=23203 nccl-library=23203\n");
  printf("# Collective test starting: %s\n", program_invocation_short_name);
  printf("# nThread 1 nGpus 1 minBytes %zu maxBytes %zu step: %zu(factor) agg iters: 1 validation: 1 graph: 0\n",
         first, last, factor);
  for (long r = 0; r < ranks; r++) {
    printf("#  Rank %2ld Group  0 Pid %6ld on node%ld device %2ld [0000:%02lx:00] Stand-in\n", r, getpid() + r,
           r * nodes / ranks, r, r);
  }
  if (getenv("NCCL_DEBUG")) puts("node:1:1 [0] NCCL INFO 8 coll channels, 8 collnet channels, 0 nvls channels");
  printf("# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n");
  int failures = 0;
  for (size_t bytes = first; bytes && bytes <= last; bytes *= factor) {
    printf("%12zu  %12zu     float     sum      -1", bytes, bytes / 4);
    int cell = choose(&tuner, context, bytes), wrong = cell == variable("STANDIN_WRONG", -1);
    if (cell == variable("STANDIN_HANG", -1)) sleep(600);
    if (cell == variable("STANDIN_CRASH", -1)) return 3;
    for (int half = 0; half < 2; half++) printf("  %7.2f    1.00    1.00  %6d", micros(cell, bytes), wrong);
    putchar('\n');
    failures += wrong;
  }
  printf("# Out of bounds values : %d %s\n", failures, failures ? "FAILED" : "OK");
  return failures && rank == 0;
}
