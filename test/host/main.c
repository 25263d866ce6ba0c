/* A stand-in for NCCL. It obeys a command per line of stdin, and ends each answer with a line holding a dot. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

loadedTuner tuner;
const char *libraryPath;
static char *unread;

static void die(const char *what, const char *detail) {
  fprintf(stderr, "test host: %s %s\n", what, detail);
  exit(2);
}

const char *word(void) {
  if (!unread) die("missing", "argument");
  return strsep(&unread, " ");
}

const char *restOfLine(void) { return unread ? unread : ""; }

long long number(void) { return (long long)strtoull(word(), NULL, 10); }

void *symbol(const char *name) {
  void *address = dlsym(tuner.library, name);
  if (!address) die("no symbol", name);
  return address;
}

void logToStdout(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
  (void)file, (void)line;
  char text[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  printf("log %d %lx %s\n", level, subsystems, text);
}

static const command *find(const char *name) {
  const command *groups[] = {tunerCommands, processCommands, paramCommands, profilerCommands};
  for (size_t g = 0; g < sizeof groups / sizeof *groups; g++) {
    for (const command *c = groups[g]; c->name; c++) {
      if (strcmp(c->name, name) == 0) return c;
    }
  }
  die("unknown command", name);
  return NULL;
}

void obey(void) { find(word())->run(); }

int main(int argc, char **argv) {
  if (argc != 2 && argc != 4) die("usage:", "LIBRARY NODES RANKS prints decisions; LIBRARY alone reads commands");
  libraryPath = argv[1];
  if (argc == 4) return printDecisions(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));

  char *line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, stdin) > 0) {
    line[strcspn(line, "\n")] = '\0';
    unread = line;
    obey();
    puts(".");
    fflush(stdout);
  }
  free(line);
  return 0;
}
