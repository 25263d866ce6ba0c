/* Commands that look into the registry of communicators, as a profiler would. Only the test build allows that. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "host.h"

typedef void visitor(void *context, size_t nodes, size_t ranks);

static size_t visitEach(uint64_t commId, visitor *visit) {
  size_t (*visitInLibrary)(uint64_t, visitor *) = symbol("gotunerTestVisit");
  return visitInLibrary(commId, visit);
}

static void printCommunicator(void *context, size_t nodes, size_t ranks) {
  printf("slot %d: %zu %zu\n", slotOf(context), nodes, ranks);
}

/* find COMMID: the slot, nodes and ranks of each communicator with that id, and then their count. */
static void find(void) { printf("%zu\n", visitEach(number(), printCommunicator)); }

enum { maxChurners = 16 };

static size_t churnRounds;
static size_t misses;
static _Thread_local void *ownContext;
static _Thread_local size_t ownSightings;

static void lookForOwn(void *context, size_t nodes, size_t ranks) {
  (void)nodes, (void)ranks;
  if (context == ownContext) ownSightings++;
}

static void *churnOneThread(void *unused) {
  for (size_t round = 0; round < churnRounds; round++) {
    tunerInit(&tuner, &ownContext, 1, 2, NULL);
    ownSightings = 0;
    visitEach(tuner.commId, lookForOwn);
    if (ownSightings != 1) __atomic_fetch_add(&misses, 1, __ATOMIC_RELAXED);
    tunerFinalize(&tuner, ownContext);
  }
  return unused;
}

/* churn THREADS ROUNDS: each thread keeps making a communicator, finding it and finalizing it.
 * Prints how often one was not found exactly once. */
static void churn(void) {
  size_t count = number() % maxChurners;
  churnRounds = number();
  pthread_t threads[maxChurners];
  for (size_t i = 0; i < count; i++) pthread_create(&threads[i], NULL, churnOneThread, NULL);
  for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
  printf("%zu\n", misses);
}

static sem_t visitBegan;
static pthread_t slowVisitor;
static bool lingered;

static void linger(void *context, size_t nodes, size_t ranks) {
  (void)context, (void)nodes, (void)ranks;
  sem_post(&visitBegan);
  usleep(300 * 1000); /* far longer than the test needs to send its next command */
  __atomic_store_n(&lingered, true, __ATOMIC_RELAXED);
}

static void *visitSlowly(void *unused) {
  visitEach(tuner.commId, linger);
  return unused;
}

/* hold-registry: returns while another thread is in the middle of a visit. It needs a communicator to visit. */
static void holdRegistry(void) {
  sem_init(&visitBegan, 0, 0);
  pthread_create(&slowVisitor, NULL, visitSlowly, NULL);
  sem_wait(&visitBegan);
}

/* lingered: whether that visit is over. It then waits for the thread. */
static void printLingered(void) {
  printf("%d\n", __atomic_load_n(&lingered, __ATOMIC_RELAXED));
  pthread_join(slowVisitor, NULL);
}

const command registryCommands[] = {
    {"find", find},
    {"churn", churn},
    {"hold-registry", holdRegistry},
    {"lingered", printLingered},
    {NULL, NULL},
};
