/* A stand-in for a training job that needs no GPU. It forks four ranks, which load the real library as NCCL does, and
 * runs about 1,200 steps a second until it is terminated. Only its simulated GPU clock tells how long a step takes.
 *
 * With NCCL's own choices a step takes 20 ms, with 1% of noise and 2% of drift. The truth is:
 *
 *   Calls in a step                     Ranks           NCCL's choice     What changes the step's time
 *   4 allreduces of 2 MiB activations   {0,1} {2,3}     ring/ll128, 16    ring/simple: 2% faster
 *   1 allgather of 8 MiB weights        {0,2} {1,3}     ring/simple, 16
 *   2 allreduces of 32 MiB gradients    all             ring/simple, 16   8 channels: slower alone, yet 4% faster
 *                                                                         tree/simple: fastest alone, yet 2% slower
 *   1 group of two small allreduces     all             tree/ll, 1        nothing
 *
 * Every other choice for the first three makes the step slower, so the best rules save 6% of a calm one. That is 5.4%
 * of the whole job, with the checkpoints and evaluations that steps.c adds. variant.h has the variables that change it.
 * If ranks decide differently, or are given a choice that would harm a real job, it prints VIOLATION and fails. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job.h"
#include "referee.h"
#include "steps.h"
#include "variant.h"

/* STANDIN_OWNERS lists the tags of several commands, as if each had started some of the ranks. */
static void takeOwnerOf(int rank) {
  char *owners = getenv("STANDIN_OWNERS");
  char *owner = owners ? strtok(owners, "\n") : NULL;
  for (; owner && rank >= 0; owner = strtok(NULL, "\n"), rank--) setenv("NCCL_GOTUNER_OWNER", owner, true);
}

static void startRank(int rank, uint64_t launchId) {
  pid_t launcher = getpid();
  pid_t child = fork();
  if (child < 0) err(1, "fork");
  if (child > 0) return;

  /* No rank outlives the launcher, however that ends. */
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) _exit(1);
  if (rank == variant.bareRank) clearenv();
  if (rank == variant.unmountedRank) setenv("NCCL_GOTUNER_PLAN", "/no/such/mount", true);
  takeOwnerOf(rank);
  runRank(rank, launchId);
  exit(0);
}

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  variantRead();
  refereeOpen();
  uint64_t launchId;
  if (getrandom(&launchId, sizeof launchId, 0) < 0) err(1, "getrandom");

  for (int rank = 0; rank < numRanks; rank++) startRank(rank, launchId);
  for (int status; wait(&status) > 0;) {
    if (WIFSIGNALED(status)) errx(1, "a rank died of signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0) errx(1, "a rank exited with %d", WEXITSTATUS(status));
  }
  return 0;
}
