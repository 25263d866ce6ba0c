#include "tuner.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

const char *const collectiveNames[] = {"broadcast", "reduce", "allgather", "reducescatter", "allreduce"};
const char *const algorithmNames[] = {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"};
const char *const protocolNames[] = {"ll", "ll128", "simple"};

static_assert(LENGTH(collectiveNames) == abiNumCollectives, "each collective needs a name");
static_assert(LENGTH(algorithmNames) == abiNumAlgorithms, "each algorithm needs a name");
static_assert(LENGTH(protocolNames) == abiNumProtocols, "each protocol needs a name");

enum { oldestAbi = 3, newestAbi = 7 };

static bool findAbi(loadedTuner *tuner, int abi) {
  char name[32];
  snprintf(name, sizeof name, "ncclTunerPlugin_v%d", abi);
  tuner->abi = abi;
  tuner->symbol = dlsym(tuner->library, name);
  return tuner->symbol != NULL;
}

bool tunerOpen(loadedTuner *tuner, const char *path, int abi) {
  tuner->commId = 0xc0ffee;
  tuner->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!tuner->library) return false;
  if (abi != 0) return findAbi(tuner, abi);
  for (abi = newestAbi; abi >= oldestAbi; abi--) {
    if (findAbi(tuner, abi)) return true;
  }
  return false;
}

int tunerInit(loadedTuner *tuner, void **context, size_t nodes, size_t ranks, abiLogger logger) {
  if (tuner->abi < 5) {
    const abiTunerV4 *v4 = tuner->symbol;
    return v4->init(ranks, nodes, logger, context);
  }
  int domains[] = {(int)nodes, 1, 8}; /* their count, and the fewest and most ranks in one */
  /* On the heap and of exact size, so that the memory checkers see any stray access. */
  size_t length = tuner->abi >= 7 ? constantsOfV7 : constantsOfV5;
  double *constants = malloc(length * sizeof *constants);
  for (size_t i = 0; i < length; i++) constants[i] = i + 1;
  const abiTunerV5 *v5 = tuner->symbol;
  int result = v5->init(context, tuner->commId, ranks, nodes, logger, domains, constants);
  for (size_t i = 0; i < length; i++) {
    if (constants[i] != i + 1) tuner->editedConstants[i] = constants[i];
  }
  free(constants);
  return result;
}

int tunerAsk(const loadedTuner *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs,
             int algorithms, int protocols, int regBuff, int *channels) {
  if (tuner->abi == 3) {
    const abiTunerV3 *v3 = tuner->symbol;
    return v3->getCollInfo(context, collective, bytes, pipeOps, costs, algorithms, protocols, channels);
  }
  const abiTunerV4 *v4 = tuner->symbol; /* later versions have the same getCollInfo in the same place */
  return v4->getCollInfo(context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}

int tunerFinalize(const loadedTuner *tuner, void *context) {
  const abiTunerV4 *v4 = tuner->symbol; /* all versions have the same finalize in the same place */
  return v4->finalize(context);
}

void offerRingAndTree(float costs[numCells], int collective) {
  for (int cell = 0; cell < numCells; cell++) {
    int algorithm = cell / abiNumProtocols;
    bool offered = algorithm == ringAlgorithm || (algorithm == treeAlgorithm && collective == allreduce);
    costs[cell] = offered ? 100.0f - cell : -1.0f;
  }
}
