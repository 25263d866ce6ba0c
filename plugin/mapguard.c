/* Writing to a mapped file raises SIGBUS once the file is truncated or its file system gives up.
 * The handler here swaps such a mapping for plain memory, and passes every other fault on. */
#define _GNU_SOURCE
#include "mapguard.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Entries are reused but never freed, so that the handler can walk the list without a lock. */
typedef struct mapping {
  struct mapping *next;
  char *start; /* NULL if the entry is free */
  size_t bytes;
} mapping;

static mapping *mappings;
static struct sigaction nextHandler;

static void onBusError(int signal, siginfo_t *info, void *machineContext) {
  char *address = info->si_addr;
  for (mapping *m = __atomic_load_n(&mappings, __ATOMIC_ACQUIRE); m && info->si_code > 0; m = m->next) {
    char *start = __atomic_load_n(&m->start, __ATOMIC_ACQUIRE);
    if (start && address >= start && address < start + m->bytes &&
        mmap(start, m->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
      return;
    }
  }
  if (nextHandler.sa_handler == SIG_DFL || (nextHandler.sa_handler == SIG_IGN && info->si_code > 0)) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
  } else if (nextHandler.sa_flags & SA_SIGINFO) {
    nextHandler.sa_sigaction(signal, info, machineContext);
  } else if (nextHandler.sa_handler != SIG_IGN) {
    nextHandler.sa_handler(signal);
  }
}

static mapping *claimEntry(void) {
  mapping *entry = mappings;
  while (entry && __atomic_load_n(&entry->start, __ATOMIC_ACQUIRE)) entry = entry->next;
  if (entry || !(entry = calloc(1, sizeof *entry))) return entry;
  if (!mappings) {
    struct sigaction action = {.sa_sigaction = onBusError, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask); /* as Go's handler, which may be next, expects */
    sigaction(SIGBUS, &action, &nextHandler);
  }
  entry->next = mappings;
  __atomic_store_n(&mappings, entry, __ATOMIC_RELEASE);
  return entry;
}

void *mapguardMap(int fd, size_t bytes) {
  mapping *entry = claimEntry();
  char *start = entry ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
  if (start == MAP_FAILED) return NULL;
  entry->bytes = bytes;
  __atomic_store_n(&entry->start, start, __ATOMIC_RELEASE);
  return start;
}

void mapguardUnmap(void *start, size_t bytes) {
  for (mapping *m = __atomic_load_n(&mappings, __ATOMIC_ACQUIRE); m; m = m->next) {
    if (__atomic_load_n(&m->start, __ATOMIC_ACQUIRE) == start) __atomic_store_n(&m->start, NULL, __ATOMIC_RELEASE);
  }
  munmap(start, bytes);
}
