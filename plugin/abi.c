/* The exported structs. Every ABI version is adapted to the communicator here, and nowhere else. */
#include "plugin.h"

static int initV3(size_t ranks, size_t nodes, abiLogger logger, void **context) {
  communicatorIdentity identity = {.hasId = false, .nodes = nodes, .ranks = ranks};
  return communicatorInit(context, identity, logger);
}

static int initV5(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger, void *domains,
                  void *constants) {
  (void)domains;
  (void)constants; /* code that uses them needs an init of its own for v7, where their layout differs */
  communicatorIdentity identity = {.hasId = true, .id = commId, .nodes = nodes, .ranks = ranks};
  return communicatorInit(context, identity, logger);
}

static int getCollInfoV3(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                         int protocols, int *channels) {
  const int regBuff = 0; /* v3 does not say */
  return decideCall(context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}

static int initProfilerV5(void **context, uint64_t commId, int *mask, const char *commName, int nodes, int ranks,
                          int rank, abiLogger logger) {
  (void)commName;
  communicatorIdentity identity = {.hasId = true, .id = commId, .nodes = nodes, .ranks = ranks};
  return profilerInit(context, mask, identity, rank, logger);
}

#define NAME "gotuner"

/* Each version is exported although NCCL has shims for older ones: after a failed init, a shim's finalize is NULL,
 * and an abort calls it. */
const abiTunerV3 ncclTunerPlugin_v3 = {NAME, initV3, getCollInfoV3, communicatorFinalize};
const abiTunerV4 ncclTunerPlugin_v4 = {NAME, initV3, decideCall, communicatorFinalize};
const abiTunerV5 ncclTunerPlugin_v5 = {NAME, initV5, decideCall, communicatorFinalize};
const abiTunerV6 ncclTunerPlugin_v6 = {NAME, initV5, decideCall, communicatorFinalize, NULL};
const abiTunerV7 ncclTunerPlugin_v7 = {NAME, initV5, decideCall, communicatorFinalize, NULL};

/* Later releases of NCCL load this version too. Earlier versions cannot tell an estimate from a launch. */
const abiProfilerV5 ncclProfiler_v5 = {NAME, initProfilerV5, eventStart, eventStop, eventRecordState, profilerFinalize};
