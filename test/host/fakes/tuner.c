/* A vendor's tuner. ABIS has a digit for each version that it exports, such as 36 for v3 and v6.
 *
 * It runs every allreduce as tree/simple on 3 channels, and halves every chunk. A call of 13 bytes fails.
 * FAKE_TUNER_INIT and FAKE_TUNER_FINALIZE give those functions' results. With FAKE_TUNER_SPEAKS it prints each call. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "nccl_tuner_abi.h"

#ifndef ABIS
#define ABIS 6
#endif
#define EXPORTS(abi) (ABIS % 10 == (abi) || ABIS / 10 == (abi))
#define NAME "Vendor"
#define MAYBE_UNUSED __attribute__((unused))

enum { treeSimple = 2, ownChannels = 3, failingBytes = 13 };

/* This is spelt out as NCCL has it, and so checks the plugin's arithmetic on the same layout. */
typedef struct {
  double baseLatencies[7][3], linkLatencies[3][7][3];
  double bandwidths[5][EXPORTS(7) ? 5 : 4][3];
} modelConstants;

typedef struct {
  size_t ranks;
} state;

static void say(const char *format, ...) {
  if (!getenv("FAKE_TUNER_SPEAKS")) return;
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  putchar('\n');
}

static int resultFrom(const char *variable) { return getenv(variable) ? atoi(getenv(variable)) : abiSuccess; }

static int initV3(size_t ranks, size_t nodes, abiLogger logger, void **context) {
  say("init: %zu nodes, %zu ranks, logger %d", nodes, ranks, logger != NULL);
  if (resultFrom("FAKE_TUNER_INIT")) return resultFrom("FAKE_TUNER_INIT");
  state *own = malloc(sizeof *own);
  own->ranks = ranks;
  *context = own;
  return abiSuccess;
}

MAYBE_UNUSED static int initV5(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger,
                               void *domains, void *constants) {
  const int *spread = domains;
  modelConstants *model = constants;
  say("id %lx, domains %d %d %d", commId, spread[0], spread[1], spread[2]);
  say("constants %g %g", model->linkLatencies[2][6][2], model->bandwidths[4][3][2]);
  model->linkLatencies[2][6][2] = -1;
  model->bandwidths[4][3][2] = -2;
  return initV3(ranks, nodes, logger, context);
}

static int getCollInfoV4(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                         int protocols, int regBuff, int *channels) {
  const state *own = context;
  say("call on %zu ranks: %d %zu %d, %d x %d, regBuff %d", own->ranks, collective, bytes, pipeOps, algorithms,
      protocols, regBuff);
  if (bytes == failingBytes) return abiInternalError;
  if (collective == abiAllReduce && costs[treeSimple] >= 0) {
    costs[treeSimple] = 0;
    *channels = ownChannels;
  }
  return abiSuccess;
}

MAYBE_UNUSED static int getCollInfoV3(void *context, int collective, size_t bytes, int pipeOps, float *costs,
                                      int algorithms, int protocols, int *channels) {
  return getCollInfoV4(context, collective, bytes, pipeOps, costs, algorithms, protocols, 0, channels);
}

MAYBE_UNUSED static int getChunkSize(void *context, int collective, size_t bytes, int algorithm, int protocol,
                                     int channels, size_t *chunkBytes) {
  const state *own = context;
  say("chunk on %zu ranks: %d %zu %d %d %d", own->ranks, collective, bytes, algorithm, protocol, channels);
  *chunkBytes /= 2;
  return abiSuccess;
}

MAYBE_UNUSED static int finalize(void *context) {
  state *own = context;
  say("finalize on %zu ranks", own->ranks);
  free(own);
  return resultFrom("FAKE_TUNER_FINALIZE");
}

#if EXPORTS(2)
const abiTunerV3 ncclTunerPlugin_v2 = {NAME, NULL, NULL, NULL}; /* nothing may call it */
#endif
#if EXPORTS(3)
const abiTunerV3 ncclTunerPlugin_v3 = {NAME, initV3, getCollInfoV3, finalize};
#endif
#if EXPORTS(4)
const abiTunerV4 ncclTunerPlugin_v4 = {NAME, initV3, getCollInfoV4, finalize};
#endif
#if EXPORTS(5)
const abiTunerV5 ncclTunerPlugin_v5 = {NAME, initV5, getCollInfoV4, finalize};
#endif
#if EXPORTS(6)
const abiTunerV6 ncclTunerPlugin_v6 = {NAME, initV5, getCollInfoV4, finalize, getChunkSize};
#endif
#if EXPORTS(7)
const abiTunerV7 ncclTunerPlugin_v7 = {NAME, initV5, getCollInfoV4, finalize, getChunkSize};
#endif
