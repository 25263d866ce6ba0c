/* A communicator's start and end. */
#include <stdlib.h>

#include "mapguard.h"
#include "plugin.h"
#include "registry.h"

static const char outOfResources[] = "cannot start: out of memory or threads";

static void release(communicator *comm) {
  if (comm->stats) mapguardUnmap(comm->stats, comm->statsBytes);
  profilerRelease(comm->prof);
  free(comm);
}

/* Has Go fill in the rules, and logs what Go has to say. */
static int loadRules(communicator *comm) {
  initRequest request = {.comm = comm};
  int result = hostRunInGo(goInit, &request);
  if (result == abiSuccess) {
    logWarnings(&comm->caller, request.warnings);
    if (request.crashWarning) logCrashWarning(&comm->caller, request.crashWarning);
    logInfo(&comm->caller, request.summary);
    if (request.loadedRecord) recordLoaded(request.loadedRecord);
  } else {
    logFailure(&comm->caller, request.warnings, request.failure ? request.failure : outOfResources);
  }
  free(request.warnings);
  free(request.crashWarning);
  free(request.loadedRecord);
  free(request.failure);
  free(request.summary);
  return result;
}

int communicatorInit(void **context, communicatorIdentity identity, abiLogger logger) {
  if (!context) return abiInvalidArgument;
  *context = NULL; /* NCCL finalizes it even if init fails */
  callerLibrary caller = callerIdentify(logger);
  if (hostIsForkedChild()) {
    logFailure(&caller, NULL,
               "cannot start in a process that forked after the tuner was loaded; running untuned beside tuned ranks "
               "would hang the job, so start workers with spawn or exec");
    return abiInvalidUsage;
  }

  communicator *comm = calloc(1, sizeof *comm);
  if (!comm) {
    logFailure(&caller, NULL, outOfResources);
    return abiSystemError;
  }
  comm->identity = identity;
  comm->caller = caller;
  if (identity.hasId) comm->prof = profilerClaim(identity.id);
  int result = loadRules(comm);
  if (result != abiSuccess) {
    release(comm);
    return result;
  }

  if (comm->prof) profilerJoin(comm->prof, comm->plan);
  decideChoosePath(comm);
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
