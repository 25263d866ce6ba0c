/* Loads a tuner plugin as NCCL does. The test host, the benchmark and the stand-in benchmark share it. */
#ifndef TEST_TUNER_H
#define TEST_TUNER_H

#include <stdbool.h>

#include "nccl_tuner_abi.h"

enum { numCells = abiNumAlgorithms * abiNumProtocols };

typedef struct {
  void *library;
  int abi;
  const void *symbol;
  bool editedConstants; /* an init changed NCCL's model */
} loadedTuner;

extern const char *const collectiveNames[abiNumCollectives];
extern const char *const algorithmNames[abiNumAlgorithms];
extern const char *const protocolNames[abiNumProtocols];

/* An abi of 0 takes the newest that the library has. On failure dlerror says why. */
bool tunerOpen(loadedTuner *tuner, const char *path, int abi);
int tunerInit(loadedTuner *tuner, void **context, size_t nodes, size_t ranks, abiLogger logger);
int tunerAsk(const loadedTuner *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs,
             int algorithms, int protocols, int regBuff, int *channels);
int tunerFinalize(const loadedTuner *tuner, void *context);

/* Fills costs with what a node without NVLS or CollNet offers: Ring, and Tree for allreduce. */
void offerRingAndTree(float costs[numCells], int collective);

#endif
