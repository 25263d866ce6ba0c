/* The base tuner: another library's tuner, which gets the calls that ours leaves to NCCL.
 * It is called on NCCL's own threads, as it would be without us. */
#ifndef BASETUNER_H
#define BASETUNER_H

#include "communicator.h"

/* One communicator's side of it. */
typedef struct baseTuner baseTuner;

/* Runs the init of a tuner's struct of some ABI version, and returns its result. On success it sets comm->base. */
int baseStart(communicator *comm, const void *tuner, int abi, const initArguments *fromNccl);

/* These return the base tuner's result. */
int baseDecide(const baseTuner *base, const costtableCall *call, float *costs, int *channels);
int baseFinalize(baseTuner *base);

/* Both take a context of ours, which may be NULL or have no base tuner. */
bool baseHasChunkSizes(const void *context);
abiGetChunkSize baseChunkSize;

#endif
