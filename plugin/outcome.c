#include "outcome.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "plugin.h"

enum { retryMicros = 10 * 1000, retriesBeforeWarning = 1000 };

static void pathOf(const outcome *of, const char *name, char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "%s/%u/%s", of->switches, of->number, name);
}

static outcomeKind readOutcome(const outcome *of) {
  char path[PATH_MAX], text[sizeof "commit" + 1] = {0};
  pathOf(of, "outcome", path);
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return outcomeUnknown;
  bool isRead = read(file, text, sizeof text - 1) > 0;
  close(file);
  if (isRead && strcmp(text, "commit") == 0) return outcomeCommit;
  return isRead && strcmp(text, "abort") == 0 ? outcomeAbort : outcomeUnknown;
}

outcomeKind outcomeLook(outcome *of) {
  outcomeKind found = LOAD(of->known);
  if (found != outcomeUnknown) return found;
  found = readOutcome(of);
  if (found != outcomeUnknown) STORE(of->known, found);
  return found;
}

static void linkAbort(const outcome *of) {
  char from[PATH_MAX], to[PATH_MAX];
  pathOf(of, "abort", from);
  pathOf(of, "outcome", to);
  /* Its result is of no use: NFS can repeat the request, and then reports that the name is taken. */
  int untrusted = link(from, to);
  (void)untrusted;
}

outcomeKind outcomeTryToAbort(outcome *of) {
  if (LOAD(of->known) == outcomeUnknown) linkAbort(of);
  return outcomeLook(of);
}

outcomeKind outcomeSettle(outcome *of) {
  for (unsigned retries = 0;; retries++) {
    outcomeKind found = outcomeTryToAbort(of);
    if (found != outcomeUnknown) return found;
    if (retries == retriesBeforeWarning) {
      fprintf(stderr, LOG_PREFIX "a collective waits until %s/%u can be reached, as other ranks may have switched\n",
              of->switches, of->number);
    }
    usleep(retryMicros);
  }
}

void outcomeDecline(outcome *of) {
  STORE(of->known, outcomeAbort);
  linkAbort(of); /* which only spares the others their wait */
}
