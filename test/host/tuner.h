/* Loads a tuner plugin as NCCL does. The test host, the benchmark and the stand-in benchmark share it. */
#ifndef TEST_TUNER_H
#define TEST_TUNER_H

#include <stdbool.h>

#include "nccl_tuner_abi.h"

enum { numCells = abiNumCells };

/* NCCL's values. */
enum { allreduce = 4 };
enum { treeAlgorithm = 0, ringAlgorithm = 1 };

/* How many doubles NCCL's constants are. */
enum { constantsOfV5 = 144, constantsOfV7 = 159 };

typedef struct {
  void *library;
  int abi;
  const void *symbol;
  uint64_t commId;                       /* what later inits are told */
  double editedConstants[constantsOfV7]; /* what inits changed in NCCL's model; 0 for the others */
} loadedTuner;

extern const char *const collectiveNames[];
extern const char *const algorithmNames[];
extern const char *const protocolNames[];

/* An abi of 0 takes the newest that the library has. On failure dlerror says why. */
bool tunerOpen(loadedTuner *tuner, const char *path, int abi);
int tunerInit(loadedTuner *tuner, void **context, size_t nodes, size_t ranks, abiLogger logger);
int tunerAsk(const loadedTuner *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs,
             int algorithms, int protocols, int regBuff, int *channels);
int tunerFinalize(const loadedTuner *tuner, void *context);

/* Fills costs with what a node without NVLS or CollNet offers: Ring, and Tree for allreduce. */
void offerRingAndTree(float costs[numCells], int collective);

#endif
