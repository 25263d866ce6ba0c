#include "player.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "library.h"

enum { numSMs = 132, smallBytes = 64 << 10, keptCalls = 8 };

/* Steps wander by 1% for about ten at a time, and one in a hundred stalls for 30% of a step. */
static const double callNoise = 0.05, computeNoise = 0.02, stepNoise = 0.007;
static const double wander = 0.01, wanderKept = 0.9, stallChance = 0.01, stallShare = 0.3;

/* The latest calls of a communicator, which run in order. */
typedef struct {
  struct {
    double start, end;
    int channels;
  } calls[keptCalls];
  long count;
} callQueue;

static callQueue queues[mostComms];
static unsigned short randomState[3];
static bool calm, isRehearsal;
static double now = 1e6, slowdown, scale, mostSpeed, lostMicros;
static long step;

static struct {
  bool hasRun; /* in this step */
  double heat;
} better[mostBetterCells];

static double uniform(void) { return erand48(randomState); }

static double noise(double deviation) { return deviation * sqrt(-2 * log(1 - uniform())) * cos(2 * M_PI * uniform()); }

static double sometimes(double chance, double micros) { return calm ? chance * micros : (uniform() < chance) * micros; }

void playerStart(uint64_t seed, bool isCalm, double speed) {
  for (int i = 0; i < 3; i++) randomState[i] = seed * 0x9e3779b97f4a7c15 >> (16 * (i + 1));
  calm = isCalm;
  mostSpeed = speed;
}

void playerIdle(double micros) { now += micros; }

double playerNow(void) { return now; }

double playerLostMicros(void) { return lostMicros; }

static double realMicros(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * time.tv_sec + time.tv_nsec / 1e3;
}

static void keepPace(void) {
  enum { shortestSleepMicros = 1000 };
  static double lastNow, lastReal;
  double due = (now - lastNow) / mostSpeed;
  if (due < shortestSleepMicros) return;
  usleep(fmax(0, lastReal + due - realMicros()));
  lastNow = now;
  lastReal = realMicros();
}

/* Returns the share of the GPU that the calls leave to computation now, and until when that holds. */
static double freeShare(double *until) {
  int channels = 0;
  *until = INFINITY;
  for (int comm = 0; comm < script.numComms; comm++) {
    for (int i = 0; i < keptCalls; i++) {
      __auto_type call = &queues[comm].calls[i];
      if (call->end <= now) continue;
      if (call->start <= now) channels += call->channels;
      *until = fmin(*until, call->start > now ? call->start : call->end);
    }
  }
  return 1 - (double)channels / numSMs;
}

static void compute(double micros) {
  double left = micros * slowdown * (1 + noise(computeNoise)), until;
  for (double speed = freeShare(&until);; speed = freeShare(&until)) {
    if (now + left / speed <= until) {
      now += left / speed;
      return;
    }
    left -= (until - now) * speed;
    now = until;
  }
}

static double cellFactor(const instruction *call, int cell) {
  for (int i = 0; i < script.numBetterCells; i++) {
    const betterCell *named = &script.betterCells[i];
    if (named->comm == call->comm && named->collective == call->collective && named->cell == cell) {
      better[i].hasRun = true;
      return named->factor;
    }
  }
  if (cell == ringSimple) return 1;
  return cell == ringLL || cell == treeLL ? 1.8 : 1.2;
}

static double channelFactor(const instruction *call, int channels) {
  if (script.comms[call->comm].nodes == 1) return pow((double)commChannels / channels, 0.6);
  if (channels >= commChannels) return 1;
  return channels >= commChannels / 2 ? 1.1 : 1.7;
}

static double endOfCall(const callQueue *queue, int back) {
  return queue->count > back ? queue->calls[(queue->count - 1 - back) % keptCalls].end : 0;
}

static void launch(const instruction *call) {
  callChoice choice = {.cell = ringSimple, .channels = commChannels};
  if (!isRehearsal) {
    keepPace();
    choice = libraryDecide(call);
  }
  double micros = call->micros * slowdown * (1 + noise(callNoise));
  if (call->bytes >= smallBytes && !isRehearsal) {
    micros *= cellFactor(call, choice.cell) * channelFactor(call, choice.channels);
  }

  callQueue *queue = &queues[call->comm];
  double start = fmax(now, endOfCall(queue, 0));
  now = fmax(now, endOfCall(queue, keptCalls - 1));
  __auto_type queued = &queue->calls[queue->count++ % keptCalls];
  queued->start = start;
  queued->end = start + micros;
  queued->channels = choice.channels;
  if (!isRehearsal) libraryLaunch(call, queued->start, queued->end);
  if (!call->isOverlapped) now = queued->end;
}

static void launchScaled(instruction call) {
  if (call.bytes >= smallBytes && scale != 1) {
    call.bytes = (size_t)(scale * call.bytes) / smallBytes * smallBytes;
    call.micros *= scale;
  }
  launch(&call);
}

static int timesOf(const instruction *block, int stage) {
  switch (block->what) {
  case doStage: return block->count == stage;
  case doWhen: return step % block->count == block->second;
  case doDuring: return block->count <= step && step <= block->second;
  default: return block->count + (block->second ? (int)(uniform() * (block->second - block->count + 1)) : 0);
  }
}

static void run(int from, int to, int stage) {
  for (int i = from; i < to; i++) {
    const instruction *next = &script.instructions[i];
    if (next->what == doCompute) compute(scale * next->micros);
    if (next->what == doCall) launchScaled(*next);
    if (next->what == doWait) now = fmax(now, endOfCall(&queues[next->comm], next->count));
    if (opensBlock(next->what)) {
      for (int times = timesOf(next, stage); times > 0; times--) run(i + 1, next->end, stage);
      i = next->end;
    }
  }
}

static void setSlowdown(void) {
  static double wandered;
  wandered = wanderKept * wandered + noise(wander * sqrt(1 - wanderKept * wanderKept));
  slowdown = calm ? 1 : 1 + wandered + noise(stepNoise);
  for (int i = 0; i < script.numBetterCells; i++) slowdown *= 1 + script.betterCells[i].heatShare * better[i].heat;
}

static void setScale(void) {
  double spread = script.highestScale - script.lowestScale;
  scale = (script.lowestScale + (spread > 0 ? spread * uniform() : 0)) *
          (1 + (script.growth - 1) * fmin(1, step / script.growingSteps));
}

static void awaitBatch(void) {
  static double delivered;
  if (script.workers == 0 || step % script.workers != 0) return;
  /* The workers stop when they are a burst ahead. */
  double burstMicros = script.workers * script.batchMicros;
  delivered = fmax(delivered + burstMicros, now - burstMicros);
  now = fmax(now, delivered);
}

static void paySideEffects(void) {
  static double debts[longestDebt];
  for (int i = 0; i < script.numBetterCells; i++) {
    const betterCell *named = &script.betterCells[i];
    if (named->heatingSteps > 0) better[i].heat += (better[i].hasRun - better[i].heat) / named->heatingSteps;
    if (!better[i].hasRun) continue;
    now += sometimes(named->stallChance, named->stallMicros) + better[0].hasRun * named->clashMicros;
    debts[(step + named->owedSteps) % longestDebt] += named->owedMicros;
  }
  now += debts[step % longestDebt];
  debts[step % longestDebt] = 0;
  for (int i = 0; i < script.numBetterCells; i++) better[i].hasRun = false;
}

/* Returns when the step would end under NCCL's choice, with the same noise. It changes nothing. */
static double rehearse(int stage) {
  callQueue savedQueues[mostComms];
  unsigned short savedRandom[3];
  double start = now;
  memcpy(savedQueues, queues, sizeof queues);
  memcpy(savedRandom, randomState, sizeof randomState);
  isRehearsal = true;
  run(0, script.numInstructions, stage);
  isRehearsal = false;

  double end = now;
  now = start;
  memcpy(queues, savedQueues, sizeof queues);
  memcpy(randomState, savedRandom, sizeof randomState);
  return end;
}

double playerRunStep(int stage) {
  double start = now;
  setSlowdown();
  setScale();
  awaitBatch();
  double usualEnd = rehearse(stage);
  run(0, script.numInstructions, stage);
  lostMicros += fmax(0, now - usualEnd);
  now += sometimes(stallChance, stallShare * (now - start));
  paySideEffects();
  step++;
  if (script.stallEvery > 0 && step % script.stallEvery == 0) now += script.stallMicros;
  return now - start;
}
