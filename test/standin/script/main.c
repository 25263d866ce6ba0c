/* A stand-in for a training job that plays a script (script.h). It forks a process for each rank, which loads the real
 * library as NCCL does. NCCL's own choice is ring/simple on 16 channels.
 *
 *   script FILE SPEED SEED   runs until it is terminated, at most SPEED times as fast as the job's own clock
 *   script FILE truth STEPS  runs calmly, and prints the mean of the later half of its steps, in microseconds */
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library.h"
#include "player.h"
#include "profiler.h"

enum { reportEvery = 50 };

/* Steps use the two sets of times in turn, so that a rank can begin one while others still read the last. */
static struct {
  pthread_barrier_t endOfStep;
  double stageMicros[2][mostStages];
} *shared;

static void openShared(void) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) err(1, "mmap");
  pthread_barrierattr_t betweenProcesses;
  pthread_barrierattr_init(&betweenProcesses);
  pthread_barrierattr_setpshared(&betweenProcesses, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->endOfStep, &betweenProcesses, script.numProcesses);
}

static void runStep(int process, long step) {
  int perStage = script.numProcesses / script.numStages, ownStage = process / perStage;
  double *stageMicros = shared->stageMicros[step % 2], micros = playerRunStep(ownStage);
  if (process % perStage == 0) stageMicros[ownStage] = micros;
  pthread_barrier_wait(&shared->endOfStep);
  for (int stage = 0; stage < script.numStages; stage++) {
    if (stage != ownStage) playerIdle(stageMicros[stage]);
  }
}

static void printTruth(int process, long steps) {
  playerStart(0, true, INFINITY);
  double halfway = 0;
  for (long step = 0; step < steps; step++) {
    if (step == steps / 2) halfway = playerNow();
    runStep(process, step);
  }
  if (process == 0) printf("%f\n", (playerNow() - halfway) / (steps - steps / 2));
}

static void runAtSpeed(int process, double speed, uint64_t seed) {
  playerStart(seed ^ profilerSeedOfLaunch(), false, speed);
  for (long step = 0;; step++) {
    runStep(process, step);
    if (process == 0 && step % reportEvery == 0) dprintf(1, "slower steps have lost %.0f us\n", playerLostMicros());
  }
}

int main(int count, char **arguments) {
  if (count != 4) errx(2, "usage: script FILE SPEED SEED, or script FILE truth STEPS");
  scriptRead(arguments[1]);
  openShared();
  uint64_t launchId;
  if (getrandom(&launchId, sizeof launchId, 0) < 0) err(1, "getrandom");

  pid_t launcher = getpid();
  for (int process = 0; process < script.numProcesses; process++) {
    pid_t child = fork();
    if (child < 0) err(1, "fork");
    if (child > 0) continue;
    /* No rank outlives the launcher, however that ends. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(1);
    libraryStart(process, launchId);
    if (strcmp(arguments[2], "truth") == 0) {
      printTruth(process, atol(arguments[3]));
    } else {
      runAtSpeed(process, atof(arguments[2]), atol(arguments[3]));
    }
    return 0;
  }
  for (int status; wait(&status) > 0;) {
    if (status != 0) errx(1, "a rank failed");
  }
  return 0;
}
