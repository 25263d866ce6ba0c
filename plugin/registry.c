#include "registry.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static communicator *oldest;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

/* A child has only the thread that forked. If another thread held the lock then, the child could never take it. */
__attribute__((constructor)) static void holdLockAcrossFork(void) { pthread_atfork(lock, unlock, unlock); }

/* Returns the pointer that leads to a communicator. For NULL, that is the one which ends the list. */
static communicator **linkTo(const communicator *comm) {
  communicator **link = &oldest;
  while (*link != comm) link = &(*link)->next;
  return link;
}

void registryAdd(communicator *comm) {
  lock();
  comm->next = NULL;
  *linkTo(NULL) = comm;
  unlock();
}

void registryRemove(communicator *comm) {
  lock();
  *linkTo(comm) = comm->next;
  unlock();
}

size_t registryVisit(uint64_t id, registryVisitor *visit, void *argument) {
  size_t count = 0;
  lock();
  for (communicator *comm = oldest; comm; comm = comm->next) {
    if (!comm->identity.hasId || comm->identity.id != id) continue;
    visit(comm, argument);
    count++;
  }
  unlock();
  return count;
}
