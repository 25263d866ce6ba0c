#include "outcome.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "atomics.h"
#include "hostclock.h"
#include "log.h"

static const uint64_t retryPause = 10 * nanosPerMilli, waitBeforeWarning = 10 * (uint64_t)nanosPerSecond;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t hasChanged = PTHREAD_COND_INITIALIZER; /* an outcome is now known, or awaited */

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

static void linkAbort(const outcome *of) {
  char from[PATH_MAX], to[PATH_MAX];
  pathOf(of, "abort", from);
  pathOf(of, "outcome", to);
  /* Its result is of no use: NFS can repeat the request, and then reports that the name is taken. */
  int untrusted = link(from, to);
  (void)untrusted;
}

static void makeKnown(outcome *of, outcomeKind found) {
  pthread_mutex_lock(&mutex);
  STORE(of->known, found);
  pthread_cond_broadcast(&hasChanged);
  pthread_mutex_unlock(&mutex);
}

/* The caller holds the lock. */
static void waitUntilKnown(const outcome *of, uint64_t nanos) {
  struct timespec deadline = deadlineIn(nanos);
  while (of->known == outcomeUnknown && pthread_cond_timedwait(&hasChanged, &mutex, &deadline) == 0) {}
}

outcomeKind outcomeAwait(outcome *of) {
  if (LOAD(of->known) != outcomeUnknown) return LOAD(of->known);

  pthread_mutex_lock(&mutex);
  STORE(of->isAwaited, true);
  pthread_cond_broadcast(&hasChanged);
  uint64_t inSilence = of->patience < waitBeforeWarning ? of->patience : waitBeforeWarning;
  waitUntilKnown(of, inSilence);
  if (of->known == outcomeUnknown) {
    fprintf(stderr, LOG_PREFIX "a collective waits up to %u s for %s/%u, as other ranks may have switched\n",
            (unsigned)(of->patience / nanosPerSecond), of->switches, of->number);
    waitUntilKnown(of, of->patience - inSilence);
  }
  pthread_mutex_unlock(&mutex);
  return LOAD(of->known);
}

outcomeKind outcomeLook(outcome *of, bool aborts) {
  if (LOAD(of->known) != outcomeUnknown) return LOAD(of->known);
  if (aborts || LOAD(of->isAwaited)) linkAbort(of);
  outcomeKind found = readOutcome(of);
  if (found != outcomeUnknown) makeKnown(of, found);
  return found;
}

void outcomePause(outcome *of, uint64_t nanos) {
  pthread_mutex_lock(&mutex);
  struct timespec deadline = deadlineIn(of->isAwaited ? retryPause : nanos);
  pthread_cond_timedwait(&hasChanged, &mutex, &deadline);
  pthread_mutex_unlock(&mutex);
}

void outcomeDecline(outcome *of) {
  makeKnown(of, outcomeAbort);
  linkAbort(of); /* which only spares the others their wait */
}
