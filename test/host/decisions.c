/* Prints what a library decides, for `make run`. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

#include "host.h"

enum { columnWidth = 15 };

static void logPlainly(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)subsystems, (void)file, (void)line;
  va_list arguments;
  va_start(arguments, format);
  fputs(level == abiLogWarn ? "WARN " : "INFO ", stdout);
  vprintf(format, arguments);
  va_end(arguments);
  putchar('\n');
}

static void printDecision(void *context, int collective, size_t bytes) {
  float costs[numCells];
  int channels = 0;
  offerRingAndTree(costs, collective);
  tunerAsk(&tuner, context, collective, bytes, 1, costs, abiNumAlgorithms, abiNumProtocols, 0, &channels);
  int width = 0;
  fputs("  ", stdout);
  for (int cell = 0; cell < numCells; cell++) {
    if (costs[cell] != 0) continue;
    width += printf("%s/%s", algorithmNames[cell / abiNumProtocols], protocolNames[cell % abiNumProtocols]);
  }
  if (width == 0) width += printf("NCCL's");
  if (channels) width += printf(" x%d", channels);
  if (width < columnWidth) printf("%*s", columnWidth - width, "");
}

int printDecisions(size_t nodes, size_t ranks) {
  void *context;
  if (!tunerOpen(&tuner, libraryPath, 0)) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  if (tunerInit(&tuner, &context, nodes, ranks, logPlainly) != abiSuccess) return 1;
  printf("\nWith Ring and Tree offered (xN: channels):\n%5s", "size");
  for (int collective = 0; collective < abiNumCollectives; collective++) {
    printf("  %-*s", columnWidth, collectiveNames[collective]);
  }
  for (int shift = 10; shift <= 32; shift += 2) {
    printf("\n%4d%c", 1 << shift % 10, " KMG"[shift / 10]);
    for (int collective = 0; collective < abiNumCollectives; collective++) {
      printDecision(context, collective, (size_t)1 << shift);
    }
  }
  putchar('\n');
  return tunerFinalize(&tuner, context);
}
