/* A communicator's start and end. */
#include <stdlib.h>

#include "basetuner.h"
#include "decide.h"
#include "host.h"
#include "log.h"
#include "mapguard.h"
#include "profiler/profiler.h"
#include "sweeprecords.h"

static const char outOfResources[] = "cannot start: out of memory or threads";

static void release(communicator *comm) {
  if (comm->stats) mapguardUnmap(comm->stats, comm->statsBytes);
  profilerRelease(comm->prof);
  free(comm);
}

/* The base tuner's init runs on NCCL's thread, which has the communicator's GPU, and so not from Go. */
static int startBase(initRequest *request, const initArguments *arguments) {
  request->base.result = baseStart(request->comm, request->base.tuner, request->base.abi, arguments);
  if (request->base.result == abiSuccess) return abiSuccess;
  return hostRunInGo(goBaseTunerFailed, request);
}

/* Has Go fill in the rules, starts any base tuner, and logs what Go has to say. */
static int loadRules(communicator *comm, const initArguments *arguments) {
  initRequest request = {.comm = comm, .abi = arguments->abi};
  int result = hostRunInGo(goInit, &request);
  if (result == abiSuccess && request.base.tuner) result = startBase(&request, arguments);
  if (result == abiSuccess) {
    logWarnings(&comm->caller, request.warnings);
    if (request.crashWarning) logCrashWarning(&comm->caller, request.crashWarning);
    logInfo(&comm->caller, request.summary);
    if (request.loadedRecord) recordInit(request.loadedRecord);
  } else {
    logFailure(&comm->caller, request.warnings, request.failure ? request.failure : outOfResources);
    if (request.failedRecord) recordInit(request.failedRecord);
  }
  free(request.warnings);
  free(request.crashWarning);
  free(request.loadedRecord);
  free(request.failedRecord);
  free(request.failure);
  free(request.summary);
  return result;
}

int communicatorInit(void **context, communicatorIdentity identity, const initArguments *arguments) {
  if (!context) return abiInvalidArgument;
  *context = NULL; /* NCCL finalizes it even if init fails */
  callerLibrary caller = callerIdentify(arguments->logger);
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
  int result = loadRules(comm, arguments);
  if (result != abiSuccess) {
    release(comm);
    return result;
  }

  if (comm->prof) profilerJoin(comm->prof, comm->isSteered);
  decideChoosePath(comm);
  *context = comm;
  return abiSuccess;
}

int communicatorFinalize(void *context) {
  communicator *comm = context;
  if (!comm) return abiSuccess;
  int result = comm->base ? baseFinalize(comm->base) : abiSuccess;
  release(comm);
  return result;
}
