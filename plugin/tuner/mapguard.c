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

/* Replaces the mapping that holds an address, and reports whether there was one. */
static bool replaceMappingAt(const char *address) {
  for (mapping *entry = __atomic_load_n(&mappings, __ATOMIC_ACQUIRE); entry; entry = entry->next) {
    char *start = __atomic_load_n(&entry->start, __ATOMIC_ACQUIRE);
    if (!start || address < start || address >= start + entry->bytes) continue;
    void *memory = mmap(start, entry->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    return memory != MAP_FAILED;
  }
  return false;
}

static void onBusError(int signal, siginfo_t *info, void *machineContext) {
  bool isFault = info->si_code > 0; /* a signal that a process sent has a code of 0 or less */
  if (isFault && replaceMappingAt(info->si_addr)) return;

  /* The kernel does not let a process ignore a fault, so neither does this. */
  bool isFatal = nextHandler.sa_handler == SIG_DFL || (nextHandler.sa_handler == SIG_IGN && isFault);
  if (isFatal) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
  } else if (nextHandler.sa_flags & SA_SIGINFO) {
    nextHandler.sa_sigaction(signal, info, machineContext);
  } else if (nextHandler.sa_handler != SIG_IGN) {
    nextHandler.sa_handler(signal);
  }
}

static void installHandler(void) {
  struct sigaction action = {.sa_sigaction = onBusError, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  sigfillset(&action.sa_mask); /* Go's handler, which may be the next one, expects all signals to be blocked */
  sigaction(SIGBUS, &action, &nextHandler);
}

/* Returns a free entry, or NULL if there is no memory for one. */
static mapping *claimEntry(void) {
  for (mapping *entry = mappings; entry; entry = entry->next) {
    if (!__atomic_load_n(&entry->start, __ATOMIC_ACQUIRE)) return entry;
  }
  mapping *added = calloc(1, sizeof *added);
  if (!added) return NULL;
  if (!mappings) installHandler();
  added->next = mappings;
  __atomic_store_n(&mappings, added, __ATOMIC_RELEASE);
  return added;
}

void *mapguardMap(int fd, size_t bytes) {
  mapping *entry = claimEntry();
  if (!entry) return NULL;
  char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (start == MAP_FAILED) return NULL;
  entry->bytes = bytes;
  __atomic_store_n(&entry->start, start, __ATOMIC_RELEASE);
  return start;
}

void mapguardUnmap(void *start, size_t bytes) {
  for (mapping *entry = __atomic_load_n(&mappings, __ATOMIC_ACQUIRE); entry; entry = entry->next) {
    if (__atomic_load_n(&entry->start, __ATOMIC_ACQUIRE) != start) continue;
    __atomic_store_n(&entry->start, NULL, __ATOMIC_RELEASE);
  }
  munmap(start, bytes);
}
