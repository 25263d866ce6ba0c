#include "tuner.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

const char *const collectiveNames[] = {"broadcast", "reduce", "allgather", "reducescatter", "allreduce"};
const char *const algorithmNames[] = {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"};
const char *const protocolNames[] = {"ll", "ll128", "simple"};

bool tunerOpen(loadedTuner *tuner, const char *path, int abi) {
  if (!(tuner->library = dlopen(path, RTLD_NOW | RTLD_LOCAL))) return false;
  for (tuner->abi = abi ? abi : 6; tuner->abi >= (abi ? abi : 3); tuner->abi--) {
    char name[32];
    snprintf(name, sizeof name, "ncclTunerPlugin_v%d", tuner->abi);
    if ((tuner->symbol = dlsym(tuner->library, name))) return true;
  }
  return false;
}

int tunerInit(loadedTuner *tuner, void **context, size_t nodes, size_t ranks, abiLogger logger) {
  if (tuner->abi < 5) return ((const abiTunerV4 *)tuner->symbol)->init(ranks, nodes, logger, context);
  int domains[3] = {(int)nodes, 1, 8};
  unsigned char constants[1152], original[sizeof constants];
  memset(constants, 0x3f, sizeof constants);
  memcpy(original, constants, sizeof constants);
  int result = ((const abiTunerV5 *)tuner->symbol)->init(context, 0xc0ffee, ranks, nodes, logger, domains, constants);
  if (memcmp(constants, original, sizeof constants) != 0) tuner->editedConstants = true;
  return result;
}

int tunerAsk(const loadedTuner *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs,
             int algorithms, int protocols, int regBuff, int *channels) {
  if (tuner->abi == 3) {
    return ((const abiTunerV3 *)tuner->symbol)->getCollInfo(context, collective, bytes, pipeOps, costs, algorithms, protocols, channels);
  }
  return ((const abiTunerV4 *)tuner->symbol)->getCollInfo(context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}

int tunerFinalize(const loadedTuner *tuner, void *context) { return ((const abiTunerV4 *)tuner->symbol)->finalize(context); }

void offerRingAndTree(float costs[numCells], int collective) {
  for (int cell = 0; cell < numCells; cell++) {
    int algorithm = cell / abiNumProtocols;
    costs[cell] = algorithm == 1 || (algorithm == 0 && collective == 4) ? 100.0f - cell : -1.0f;
  }
}
