/* The test host's commands. Each reads its arguments with word() or number(), and prints its answer. */
#ifndef TEST_HOST_H
#define TEST_HOST_H

#include "tuner.h"

typedef struct {
  const char *name;
  void (*run)(void);
} command;

extern const command tunerCommands[], processCommands[], paramCommands[], profilerCommands[];
extern loadedTuner tuner;
extern abiLogger logger; /* what inits are given */
extern const char *libraryPath;

const char *word(void);
const char *restOfLine(void);
long long number(void);
void *symbol(const char *name);
void logToStdout(int level, unsigned long subsystems, const char *file, int line, const char *format, ...);

enum { numSlots = 64 };

/* Returns where a slot keeps its tuner's context. */
void **tunerSlot(int slot);

/* Obeys the command that the unread words make. */
void obey(void);

int printDecisions(size_t nodes, size_t ranks);

#endif
