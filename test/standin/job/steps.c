#include "steps.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"
#include "nccl.h"
#include "profiler.h"
#include "referee.h"
#include "truth.h"
#include "variant.h"

enum { KiB = 1 << 10, MiB = 1 << 20 };

/* How many steps lie between the things that do not happen in each. */
enum { lossEvery = 5, estimateEvery = 7, probeEvery = 3, evaluateEvery = 149, checkpointEvery = 233 };

enum { warmUpSteps = 2, driftPeriod = 700, evaluationCalls = 6, steadySteps = 1000 };
enum { transferMicros = 100, evaluationMicros = 30 * 1000, checkpointMicros = 500 * 1000 };

static const double noise = 0.01, drift = 0.02, launchNoise = 0.001;

static int ownRank;
static communicator comms[numRoles];

/* All ranks draw the same numbers, and so agree on sizes and times. */
static unsigned short randomState[3];

static double uniform(void) { return erand48(randomState); }

static double normal(void) { return sqrt(-2 * log(1 - uniform())) * cos(2 * M_PI * uniform()); }

static int randomBelow(int limit) { return (int)(uniform() * limit); }

static void launchOne(commRole role, jobCall call) { ncclLaunch(&comms[role], &call, 1); }

static void reduceNorms(long step) {
  const jobCall norms[] = {{incidental, allreduce, 4 * KiB, false}, {incidental, allreduce, 64, false}};
  if (ownRank == variant.ungroupedRank && step >= variant.ungroupedFrom) {
    launchOne(worldRole, norms[0]);
    launchOne(worldRole, norms[1]);
  } else {
    ncclLaunch(&comms[worldRole], norms, 2);
  }
}

/* The two data pairs move the same amount, one of them in two pieces. */
static void passActivationsOn(void) {
  int pieces = 1 + ownRank % 2;
  const char *direction = comms[dataRole].rank == 0 ? "Send" : "Recv";
  for (int i = 0; i < pieces; i++) ncclTransfer(&comms[dataRole], direction, (double)transferMicros / pieces);
}

static void train(long step) {
  jobCall activation = {activations, allreduce, 2 * MiB, false};
  jobCall gradient = {gradients, allreduce, variant.gradientMiB * MiB, variant.fp8};
  if (variant.varyingSizes) activation.bytes = 3 * MiB / 2 + randomBelow(65) * 16 * KiB;

  if (variant.broadcasts) {
    const jobCall batch = {incidental, broadcast, 128 * KiB, false};
    launchOne(tensorRole, batch);
    ncclBroadcastAndSend(&comms[worldRole], &batch);
  }
  launchOne(dataRole, (jobCall){weights, allgather, 8 * MiB, false});
  for (int i = 0; i < activationCalls; i++) launchOne(tensorRole, activation);
  if (!variant.graph) passActivationsOn();
  if (ownRank == 0 && step % estimateEvery == 0) ncclEstimate(&comms[worldRole], &gradient);
  if (ownRank == 1 && step % probeEvery == 0) ncclProbe(&comms[worldRole], &gradient);
  if (variant.nestingRank == none) {
    for (int i = 0; i < gradientCalls; i++) launchOne(worldRole, gradient);
  } else {
    ncclLaunch(&comms[worldRole], (jobCall[gradientCalls]){gradient, gradient}, gradientCalls);
  }
  reduceNorms(step);
}

static void doChores(long step) {
  if (step <= warmUpSteps) launchOne(worldRole, (jobCall){incidental, allgather, 32 * KiB, false});
  if (step % lossEvery == 0) launchOne(worldRole, (jobCall){incidental, allreduce, 4, false});
  if (step % evaluateEvery == 0) {
    jobCall activation = {incidental, allreduce, 128 * KiB, false};
    for (int i = 0; i < evaluationCalls; i++) launchOne(tensorRole, activation);
    gpuIdle(evaluationMicros);
  }
  if (step % checkpointEvery == 0) gpuIdle(checkpointMicros);
}

static void replayGraph(long step) {
  if (step == warmUpSteps + 1) {
    ncclCapture(true);
    train(step);
    ncclCapture(false);
  }
  ncclReplay();
}

static void callAtRandom(void) {
  for (int calls = 1 + randomBelow(12); calls > 0; calls--) {
    commRole role = randomBelow(numRoles);
    int collective = randomBelow(abiNumCollectives);
    size_t bytes = (size_t)KiB << randomBelow(16);
    launchOne(role, (jobCall){incidental, collective, bytes, false});
    gpuIdle(4000 * uniform());
  }
}

static void runStep(long step) {
  if (step == variant.eventsStopAt && ownRank == numRanks - 1) profilerStopAllEvents();
  gpuSetSlowdown(settingsFactor() * (1 + noise * normal() + drift * sin(2 * M_PI * step / driftPeriod)));
  if (variant.randomCalls) {
    callAtRandom();
  } else if (variant.graph && step > warmUpSteps) {
    replayGraph(step);
  } else {
    train(step);
    doChores(step);
  }
  refereeEndStep(ownRank);
  usleep(variant.paceMicros);
}

static void connectRanks(uint64_t launchId) {
  comms[worldRole] = (communicator){.role = worldRole, .nodes = 1, .ranks = numRanks, .rank = ownRank};
  comms[tensorRole] = (communicator){.role = tensorRole, .nodes = 1, .ranks = 2, .rank = ownRank % 2};
  comms[dataRole] = (communicator){.role = dataRole, .nodes = 1, .ranks = 2, .rank = ownRank / 2};
  const int whichOfRole[numRoles] = {[tensorRole] = ownRank / 2, [dataRole] = ownRank % 2};
  for (commRole role = 0; role < numRoles; role++) {
    ncclInit(&comms[role], variant.sharedId ? launchId : launchId + 2 * role + whichOfRole[role]);
  }
}

static void reportIfSteady(double gain) {
  static double lastGain;
  static long alike;
  alike = gain == lastGain ? alike + 1 : 1;
  lastGain = gain;
  if (alike % steadySteps == 0) printf("steady gain: %.4f\n", gain);
}

/* Each launch has noise of its own. The line is drawn over a progress bar, in colour. */
static void reportThroughput(double gain, uint64_t launchId) {
  for (int i = 0; i < 3; i++) randomState[i] = launchId >> (16 * i);
  double micros = stepMicros * (1 - gain) * settingsFactor() * (1 + launchNoise * normal());
  printf("99%% done\r\033[32mthroughput:\033[0m %.3f steps/s\n", 1e6 / micros);
}

void runRank(int rank, uint64_t launchId) {
  ownRank = rank;
  for (int i = 0; i < 3; i++) randomState[i] = variant.seed >> (16 * i);
  ncclStart(rank);
  connectRanks(launchId);

  double gain = 0, allGains = 0;
  for (long step = 1; variant.steps == none || step <= variant.steps; step++) {
    runStep(step);
    gain = 0 - ncclTakeAddedShare();
    allGains += gain;
    if (rank == 0) reportIfSteady(gain);
  }
  for (commRole role = 0; role < numRoles; role++) ncclDestroy(&comms[role]);
  if (rank != 0) return;
  printf("the last step's true gain: %.4f\n", gain);
  reportThroughput(allGains / variant.steps, launchId);
}
