/* A tuner that does nothing: the floor that the benchmark measures against. */
#include "nccl_tuner_abi.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int init(size_t ranks, size_t nodes, abiLogger logger, void **context) { return abiSuccess; }
static int finalize(void *context) { return abiSuccess; }

static int getCollInfo(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                       int protocols, int regBuff, int *channels) {
  return abiSuccess;
}

const abiTunerV4 ncclTunerPlugin_v4 = {"empty", init, getCollInfo, finalize};
