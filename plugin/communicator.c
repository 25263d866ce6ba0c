/* A communicator's start and end. */
#include <stdlib.h>

#include "mapguard.h"
#include "plugin.h"
#include "registry.h"

static const char outOfResources[] = "cannot start: out of memory or threads";

static void release(communicator *comm) {
  if (comm->stats) mapguardUnmap(comm->stats, comm->statsBytes);
  free(comm);
}

/* Has Go fill in the rules, and logs what Go has to say. */
static int loadRules(communicator *comm) {
  initRequest request = {.comm = comm};
  int result = hostRunInGo(goInit, &request);
  if (result == abiSuccess) {
    logWarnings(comm->logger, request.warnings);
    logInfo(comm->logger, request.summary);
  } else {
    logFailure(comm->logger, request.warnings, request.failure ? request.failure : outOfResources);
  }
  free(request.warnings);
  free(request.failure);
  free(request.summary);
  return result;
}

int communicatorInit(void **context, communicatorIdentity identity, abiLogger logger) {
  if (!context) return abiInvalidArgument;
  *context = NULL; /* NCCL finalizes it even if init fails */
  if (hostIsForkedChild()) {
    logFailure(logger, NULL,
               "cannot start in a process that forked after the tuner was loaded; running untuned beside tuned ranks "
               "would hang the job, so start workers with spawn or exec");
    return abiInvalidUsage;
  }

  communicator *comm = calloc(1, sizeof *comm);
  if (!comm) {
    logFailure(logger, NULL, outOfResources);
    return abiSystemError;
  }
  comm->identity = identity;
  comm->logger = logger;
  int result = loadRules(comm);
  if (result != abiSuccess) {
    release(comm);
    return result;
  }

  decideChoosePath(comm);
  if (comm->confirm) recordLoaded(identity.nodes, identity.ranks);
  registryAdd(comm);
  *context = comm;
  return abiSuccess;
}

int communicatorFinalize(void *context) {
  communicator *comm = context;
  if (!comm) return abiSuccess;
  registryRemove(comm);
  release(comm);
  return abiSuccess;
}
