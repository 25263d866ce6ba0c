/* Whether NCCL's settings hide warnings. Where releases read a value differently, it counts as hiding them. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "log.h"

static const char *const levelsWithWarnings[] = {"WARN", "INFO", "ABORT", "TRACE", NULL};

/* The subsystems that every release from 2.22 knows. */
static const char *const subsystems[] = {"INIT", "COLL",  "P2P",  "SHM",       "NET", "GRAPH",   "TUNING", "ENV",
                                         "CALL", "ALLOC", "NVLS", "BOOTSTRAP", "REG", "PROFILE", "PROXY",  "ALL",
                                         NULL};
static const char *const everySubsystem[] = {"ALL", NULL};

/* Reports whether any item of a list is one of the words, in any letter case. */
static bool listHas(const char *list, const char *separators, const char *const words[]) {
  while (*list) {
    size_t length = strcspn(list, separators);
    for (const char *const *word = words; *word; word++) {
      if (strlen(*word) == length && strncasecmp(list, *word, length) == 0) return true;
    }
    list += length;
    list += strspn(list, separators);
  }
  return false;
}

static bool levelHidesWarnings(void) {
  const char *level = getenv("NCCL_DEBUG");
  return !level || !listHas(level, "", levelsWithWarnings);
}

/* Our warnings belong to every subsystem, so they are hidden only if none is selected. */
static bool subsystemsHideWarnings(void) {
  const char *list = getenv("NCCL_DEBUG_SUBSYS");
  if (!list) return false;
  /* A list after ^ says what to leave out. Spaces round a name are ignored from 2.30, and spoil it before. */
  if (*list == '^') return listHas(list + 1, ", \t\r\n", everySubsystem);
  return !listHas(list, ",", subsystems);
}

const char *logFilterRemedy(void) {
  if (subsystemsHideWarnings()) return "NCCL_DEBUG=WARN without NCCL_DEBUG_SUBSYS";
  if (levelHidesWarnings()) return "NCCL_DEBUG=WARN";
  return NULL;
}
