/* The exported structs. Every ABI version that NCCL speaks is adapted to the communicator here, and nowhere else. */
#include "profiler/baseprofiler.h"
#include "tuner/basetuner.h"
#include "tuner/decide.h"

extern abiTunerV6 ncclTunerPlugin_v6;
extern abiTunerV7 ncclTunerPlugin_v7;

static int initWithoutId(int abi, size_t ranks, size_t nodes, abiLogger logger, void **context) {
  communicatorIdentity identity = {.hasId = false, .nodes = nodes, .ranks = ranks};
  return communicatorInit(context, identity, &(initArguments){.abi = abi, .logger = logger});
}

static int initV3(size_t ranks, size_t nodes, abiLogger logger, void **context) {
  return initWithoutId(3, ranks, nodes, logger, context);
}

static int initV4(size_t ranks, size_t nodes, abiLogger logger, void **context) {
  return initWithoutId(4, ranks, nodes, logger, context);
}

static int initWithId(void **context, uint64_t commId, size_t ranks, size_t nodes, initArguments arguments) {
  communicatorIdentity identity = {.hasId = true, .id = commId, .nodes = nodes, .ranks = ranks};
  int result = communicatorInit(context, identity, &arguments);
  /* NCCL calls getChunkSize several times for each collective, unless it is NULL. So only a process whose base tuner
   * has chunk sizes offers it. NCCL reads the field after init. */
  if (result == abiSuccess && baseHasChunkSizes(*context)) {
    __atomic_store_n(&ncclTunerPlugin_v6.getChunkSize, baseChunkSize, __ATOMIC_RELAXED);
    __atomic_store_n(&ncclTunerPlugin_v7.getChunkSize, baseChunkSize, __ATOMIC_RELAXED);
  }
  return result;
}

static int initV5(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger, void *domains,
                  void *constants) {
  return initWithId(context, commId, ranks, nodes, (initArguments){5, logger, domains, constants});
}

static int initV6(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger, void *domains,
                  void *constants) {
  return initWithId(context, commId, ranks, nodes, (initArguments){6, logger, domains, constants});
}

static int initV7(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger, void *domains,
                  void *constants) {
  return initWithId(context, commId, ranks, nodes, (initArguments){7, logger, domains, constants});
}

static int getCollInfoV3(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                         int protocols, int *channels) {
  const int regBuff = 0; /* v3 does not say */
  return decideCall(context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}

#define NAME "gotuner"

/* Each version is exported although NCCL has shims for older ones: after a failed init, a shim's finalize is NULL,
 * and an abort calls it. */
const abiTunerV3 ncclTunerPlugin_v3 = {NAME, initV3, getCollInfoV3, communicatorFinalize};
const abiTunerV4 ncclTunerPlugin_v4 = {NAME, initV4, decideCall, communicatorFinalize};
const abiTunerV5 ncclTunerPlugin_v5 = {NAME, initV5, decideCall, communicatorFinalize};
abiTunerV6 ncclTunerPlugin_v6 = {NAME, initV6, decideCall, communicatorFinalize, NULL};
abiTunerV7 ncclTunerPlugin_v7 = {NAME, initV7, decideCall, communicatorFinalize, NULL};

/* Later releases of NCCL load this version too. Earlier versions cannot tell an estimate from a launch. */
const abiProfilerV5 ncclProfiler_v5 = {
    NAME, bothProfilersInit, bothProfilersStartEvent, bothProfilersStopEvent, bothProfilersRecordState,
    bothProfilersFinalize};
