/* Adapts the ABI version that NCCL speaks to the one that the base tuner does. abi.c is the mirror image. */
#include "basetuner.h"

#include <stdlib.h>
#include <string.h>

struct baseTuner {
  const void *tuner;
  int abi;
  void *context;

  /* These stand in for what NCCL did not give in the tuner's layout. A tuner may keep pointers to them. */
  abiDomains domains;
  double constants[abiConstantsLength(abiGenerationsV7)];
};

static int generationsOf(int abi) { return abi >= 7 ? abiGenerationsV7 : abiGenerationsV5; }

/* Copies all that two layouts of the constants have in common. */
static void copyConstants(double *to, int toAbi, const double *from, int fromAbi) {
  memcpy(to, from, abiNumLatencies * sizeof *to);
  to += abiNumLatencies;
  from += abiNumLatencies;
  int toLength = generationsOf(toAbi) * abiNumScales;
  int fromLength = generationsOf(fromAbi) * abiNumScales;
  int shared = toLength < fromLength ? toLength : fromLength;
  for (int table = 0; table < abiNumBandwidthTables; table++) {
    memcpy(to + table * toLength, from + table * fromLength, shared * sizeof *to);
  }
}

/* NCCL before 2.28 does not say how the ranks are spread, so this takes them to be spread evenly. */
static abiDomains evenDomains(communicatorIdentity identity) {
  size_t nodes = identity.nodes ? identity.nodes : 1;
  size_t fewest = identity.ranks / nodes;
  return (abiDomains){.count = nodes, .fewestRanks = fewest, .mostRanks = fewest + (identity.ranks % nodes != 0)};
}

static int initV5(baseTuner *base, communicatorIdentity identity, const initArguments *fromNccl) {
  base->domains = evenDomains(identity);
  void *domains = fromNccl->domains ? fromNccl->domains : &base->domains;
  bool needsCopy = fromNccl->constants && generationsOf(fromNccl->abi) != generationsOf(base->abi);
  void *constants = fromNccl->constants && !needsCopy ? fromNccl->constants : base->constants;

  if (needsCopy) copyConstants(base->constants, base->abi, fromNccl->constants, fromNccl->abi);
  const abiTunerV5 *v5 = base->tuner;
  int result =
      v5->init(&base->context, identity.id, identity.ranks, identity.nodes, fromNccl->logger, domains, constants);
  if (needsCopy) copyConstants(fromNccl->constants, fromNccl->abi, base->constants, base->abi);
  return result;
}

int baseStart(communicator *comm, const void *tuner, int abi, const initArguments *fromNccl) {
  baseTuner *base = calloc(1, sizeof *base);
  if (!base) return abiSystemError;
  base->tuner = tuner;
  base->abi = abi;
  const abiTunerV3 *v3 = tuner;
  int result = abi >= 5 ? initV5(base, comm->identity, fromNccl)
                        : v3->init(comm->identity.ranks, comm->identity.nodes, fromNccl->logger, &base->context);
  if (result != abiSuccess && result != abiInProgress) {
    free(base);
    return result;
  }
  comm->base = base;
  return abiSuccess;
}

int baseDecide(const baseTuner *base, const costtableCall *call, float *costs, int *channels) {
  if (base->abi == 3) {
    const abiTunerV3 *v3 = base->tuner;
    return v3->getCollInfo(base->context, call->collective, call->bytes, call->pipeOps, costs, call->algorithms,
                           call->protocols, channels);
  }
  const abiTunerV4 *v4 = base->tuner; /* later versions have the same getCollInfo in the same place */
  return v4->getCollInfo(base->context, call->collective, call->bytes, call->pipeOps, costs, call->algorithms,
                         call->protocols, call->regBuff, channels);
}

int baseFinalize(baseTuner *base) {
  const abiTunerV3 *anyVersion = base->tuner;
  int result = anyVersion->finalize ? anyVersion->finalize(base->context) : abiSuccess;
  free(base);
  return result;
}

bool baseHasChunkSizes(const void *context) {
  const communicator *comm = context;
  if (!comm || !comm->base || comm->base->abi < 6) return false;
  const abiTunerV6 *v6 = comm->base->tuner;
  return v6->getChunkSize != NULL;
}

int baseChunkSize(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels,
                  size_t *chunkBytes) {
  if (!baseHasChunkSizes(context)) return abiSuccess;
  const baseTuner *base = ((const communicator *)context)->base;
  const abiTunerV6 *v6 = base->tuner;
  return v6->getChunkSize(base->context, collective, bytes, algorithm, protocol, channels, chunkBytes);
}
