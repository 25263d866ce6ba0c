#define _GNU_SOURCE
#include "probe.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "gotuner.h"

char probeLog[1 << 16];

static void appendToLog(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)subsystems, (void)file, (void)line;
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  size_t used = strlen(probeLog);
  if (used + sizeof text + 16 < sizeof probeLog) sprintf(probeLog + used, "%d%s\n", level, text);
}

void *probeOpen(const char *name, const char **path) {
  struct link_map *loaded;
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  *path = library && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : dlerror();
  return library;
}

int probeInit(const abiTunerV5 *tuner, void **context, size_t nodes, size_t ranks) {
  probeLog[0] = '\0';
  return tuner->init(context, 0, ranks, nodes, appendToLog, NULL, NULL);
}

/* Returns the channels. */
int probeAsk(const abiTunerV5 *tuner, void *context, int collective, size_t bytes, int pipeOps, float *costs, int regBuff) {
  int channels = 0;
  tuner->getCollInfo(context, collective, bytes, pipeOps, costs, abiNumAlgorithms, abiNumProtocols, regBuff, &channels);
  return channels;
}

void probeAskRepeatedly(const abiTunerV5 *tuner, void *context, int times) {
  float costs[abiNumAlgorithms * abiNumProtocols] = {0};
  for (int i = 0; i < times; i++) probeAsk(tuner, context, i % abiNumCollectives, (size_t)1 << i % 32, 1, costs, 0);
}

void probeFinalize(const abiTunerV5 *tuner, void *context) { tuner->finalize(context); }

const char *probeVersion(void *library) {
  const char *version = NULL;
  __typeof__(&gotunerGetVersion) getVersion = dlsym(library, "gotunerGetVersion");
  if (getVersion) getVersion(&version);
  return version;
}

const char *probeSetting(void *library, const char *key) {
  const char *value = NULL;
  __typeof__(&gotunerParamGetParameter) getParameter = dlsym(library, "gotunerParamGetParameter");
  if (getParameter) getParameter(key, &value, &(int){0});
  return value;
}
