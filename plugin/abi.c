/* The exported tuner structs. Every ABI version is adapted to the newest here, and nowhere else. */
#include <stdlib.h>

#include "mapguard.h"
#include "plugin.h"

static int finalize(void *context) {
  tuner *self = context;
  if (self && self->stats) mapguardUnmap(self->stats, self->statsBytes);
  free(self);
  return abiSuccess;
}

static int initV5(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger, void *domains,
                  void *constants) {
  (void)domains, (void)constants;
  if (!context) return abiInvalidArgument;
  *context = NULL; /* NCCL finalizes it even if init fails */
  if (hostIsForkedChild()) {
    logFailure(logger, "cannot start in a process that forked after the tuner was loaded; running untuned beside tuned "
                       "ranks would hang the job, so start workers with spawn or exec");
    return abiInvalidUsage;
  }

  initRequest request = {.commId = commId, .ranks = ranks, .nodes = nodes, .tuner = calloc(1, sizeof(tuner))};
  int result = request.tuner ? hostRunInGo(goInit, &request) : abiSystemError;
  if (result == abiSuccess) {
    tuner *self = *context = request.tuner;
    self->logger = logger;
    observeCalls(self);
    logWarnings(logger, request.warnings, true);
    logInfo(logger, request.summary);
    if (self->confirm) logConfirmation("\"event\":\"loaded\",\"nodes\":%zu,\"ranks\":%zu", nodes, ranks);
  } else {
    /* The failure comes last, because NCCL keeps the last warning as the error's text. */
    logWarnings(logger, request.warnings, false);
    logFailure(logger, request.failure ? request.failure : "cannot start: out of memory or threads");
    finalize(request.tuner);
  }
  free(request.warnings);
  free(request.failure);
  free(request.summary);
  return result;
}

static int initV3(size_t ranks, size_t nodes, abiLogger logger, void **context) {
  return initV5(context, 0, ranks, nodes, logger, NULL, NULL);
}

static int getCollInfoV3(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                         int protocols, int *channels) {
  return costtableApply(context, collective, bytes, pipeOps, costs, algorithms, protocols, 0, channels);
}

#define NAME "gotuner"

const abiTunerV3 ncclTunerPlugin_v3 = {NAME, initV3, getCollInfoV3, finalize};
const abiTunerV4 ncclTunerPlugin_v4 = {NAME, initV3, costtableApply, finalize};
const abiTunerV5 ncclTunerPlugin_v5 = {NAME, initV5, costtableApply, finalize};
const abiTunerV6 ncclTunerPlugin_v6 = {NAME, initV5, costtableApply, finalize, NULL};
