#define _GNU_SOURCE
#include "probe.h"

#include <dlfcn.h>

#include "gotuner.h"
#include "gotuner_private.h"

/* Looks up one of our functions, with the type that its header gives it. */
#define FIND(library, name) ((__typeof__(&name))dlsym(library, #name))

/* The log is for people. What the probe needs to know is in the init's record. */
static void discardLog(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)level, (void)subsystems, (void)file, (void)line, (void)format;
}

int probeInit(const abiTunerV5 *tuner, void **context, size_t nodes, size_t ranks) {
  const uint64_t commId = 0;
  return tuner->init(context, commId, ranks, nodes, discardLog, NULL, NULL);
}

void probeFinalize(const abiTunerV5 *tuner, void *context) { tuner->finalize(context); }

int probeAsk(const abiTunerV5 *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs,
             int regBuff) {
  int channels = 0;
  tuner->getCollInfo(context, collective, bytes, pipeOps, costs, abiNumAlgorithms, abiNumProtocols, regBuff, &channels);
  return channels;
}

void probeAskRepeatedly(const abiTunerV5 *tuner, void *context, int times) {
  enum { numSizes = 32, pipeOps = 1, regBuff = 0 }; /* the sizes are the powers of two up to 2 GiB */
  float costs[abiNumCells] = {0};
  for (int i = 0; i < times; i++) {
    size_t bytes = (size_t)1 << (i % numSizes);
    probeAsk(tuner, context, i % abiNumCollectives, bytes, pipeOps, costs, regBuff);
  }
}

static const char *getText(int (*get)(const char **)) {
  const char *text = NULL;
  if (get) get(&text);
  return text;
}

const char *probeVersion(void *library) { return getText(FIND(library, gotunerGetVersion)); }

const char *probeInitRecord(void *library) { return getText(FIND(library, gotunerGetInitRecord)); }

const char *probeSetting(void *library, const char *key) {
  const char *value = NULL;
  int length;
  __typeof__(&gotunerParamGetParameter) getParameter = FIND(library, gotunerParamGetParameter);
  if (getParameter) getParameter(key, &value, &length);
  return value;
}
