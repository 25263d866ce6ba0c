#include "referee.h"

#include <err.h>
#include <float.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

#include "truth.h"

#define VIOLATION(format, ...) errx(1, "VIOLATION: " format, ##__VA_ARGS__)

#define CHOICE_FORMAT "%s/%s on %d channels"
#define CHOICE_FIELDS(choice) \
  algorithmNames[(choice).cell / abiNumProtocols], protocolNames[(choice).cell % abiNumProtocols], (choice).channels

enum { mostCallsPerStep = 32 };

/* What one rank launched on one communicator in one step. */
typedef struct {
  int count;
  callChoice choices[mostCallsPerStep];
} stepRecord;

/* Steps use the two sets of records in turn, so that a rank can begin one while its peers still read the last. */
static struct {
  pthread_barrier_t endOfStep;
  stepRecord records[2][numRanks][numRoles];
} *shared;

static long currentStep;

void refereeOpen(void) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) err(1, "mmap");
  pthread_barrierattr_t betweenProcesses;
  pthread_barrierattr_init(&betweenProcesses);
  pthread_barrierattr_setpshared(&betweenProcesses, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->endOfStep, &betweenProcesses, numRanks);
}

void refereeCheckAnswer(const jobCall *call, const float offered[numCells], callChoice answer) {
  if (offered[answer.cell] < 0) VIOLATION("a cell that was not offered: " CHOICE_FORMAT, CHOICE_FIELDS(answer));
  if (offered[answer.cell] >= FLT_MAX / 2) VIOLATION("a cell that is opt-in: " CHOICE_FORMAT, CHOICE_FIELDS(answer));
  if (answer.channels < 0 || answer.channels > commChannels) {
    VIOLATION("more channels than the communicator has: " CHOICE_FORMAT, CHOICE_FIELDS(answer));
  }
  if (call->fp8 && answer.cell / abiNumProtocols == ringAlgorithm) VIOLATION("Ring for a reduction of fp8");
}

static bool sameChoice(callChoice a, callChoice b) { return a.cell == b.cell && a.channels == b.channels; }

static void announceIfNew(const decidedCall *launched) {
  static const char *const names[numPurposes] = {"activations", "weights", "gradients", "incidental calls"};
  static bool announced[numPurposes][numCells][commChannels + 1];
  callChoice choice = launched->choice;
  bool *seen = &announced[launched->call.purpose][choice.cell][choice.channels];
  if (*seen || sameChoice(choice, ownChoice(&launched->call))) return;
  *seen = true;
  printf("switched %s to " CHOICE_FORMAT "\n", names[launched->call.purpose], CHOICE_FIELDS(choice));
}

void refereeNote(int rank, const decidedCall *launched) {
  stepRecord *record = &shared->records[currentStep % 2][rank][launched->comm->role];
  if (record->count == mostCallsPerStep) errx(1, "a step has too many calls");
  record->choices[record->count++] = launched->choice;
  if (rank == 0) announceIfNew(launched);
}

/* Returns the next rank of a rank's communicator. */
static int peerOf(int rank, commRole role) {
  if (role == worldRole) return (rank + 1) % numRanks;
  return role == tensorRole ? rank ^ 1 : rank ^ 2;
}

static void compareWithPeer(int rank, commRole role) {
  int peer = peerOf(rank, role);
  const stepRecord *ours = &shared->records[currentStep % 2][rank][role];
  const stepRecord *theirs = &shared->records[currentStep % 2][peer][role];
  for (int i = 0; i < ours->count; i++) {
    if (sameChoice(ours->choices[i], theirs->choices[i])) continue;
    VIOLATION("ranks disagree in step %ld: rank %d ran " CHOICE_FORMAT ", and rank %d " CHOICE_FORMAT, currentStep,
              rank, CHOICE_FIELDS(ours->choices[i]), peer, CHOICE_FIELDS(theirs->choices[i]));
  }
}

void refereeEndStep(int rank) {
  pthread_barrier_wait(&shared->endOfStep);
  for (commRole role = 0; role < numRoles; role++) compareWithPeer(rank, role);
  currentStep++;
  for (commRole role = 0; role < numRoles; role++) shared->records[currentStep % 2][rank][role].count = 0;
}
