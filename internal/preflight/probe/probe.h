/* Calls into a tuner library that was opened at run time, which Go cannot do by itself. */
#ifndef PROBE_H
#define PROBE_H

#include "nccl_tuner_abi.h"

int probeInit(const abiTunerV5 *tuner, void **context, size_t nodes, size_t ranks);
void probeFinalize(const abiTunerV5 *tuner, void *context);

/* Returns the channels that the tuner set. costs has abiNumCells elements. */
int probeAsk(const abiTunerV5 *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs,
             int regBuff);
void probeAskRepeatedly(const abiTunerV5 *tuner, void *context, int times);

/* Each returns NULL if the library lacks the function, or if that fails. */
const char *probeVersion(void *library);
const char *probeSetting(void *library, const char *key);
const char *probeInitRecord(void *library);

#endif
