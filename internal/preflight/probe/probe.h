/* Calls into a tuner library that was opened at run time, which Go cannot do by itself. */
#ifndef PROBE_H
#define PROBE_H

#include "nccl_tuner_abi.h"

/* Every warning and summary is appended to probeLog as its level's digit and a line of text. */
extern char probeLog[1 << 16];

/* Sets *path to the file that was loaded, or to why none was. */
void *probeOpen(const char *name, const char **path);
int probeInit(const abiTunerV5 *tuner, void **context, size_t nodes, size_t ranks);
int probeAsk(const abiTunerV5 *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs, int regBuff);
void probeAskRepeatedly(const abiTunerV5 *tuner, void *context, int times);
void probeFinalize(const abiTunerV5 *tuner, void *context);
const char *probeVersion(void *library);
const char *probeSetting(void *library, const char *key);

#endif
