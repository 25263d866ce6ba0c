#include "truth.h"

#include <math.h>

#include "variant.h"

/* With the step's two small allreduces and its send, the slots add up to stepMicros. */
static const struct {
  int callsPerStep;
  callChoice own;
  callTiming timing;
} purposes[numPurposes] = {
    [activations] = {activationCalls, {ringLL128, commChannels}, {300, 2000}},
    [weights] = {1, {ringSimple, commChannels}, {500, 2700}},
    [gradients] = {gradientCalls, {ringSimple, commChannels}, {1500, 4500}},
    [incidental] = {1, {treeLL, 1}, {20, 100}},
};

callChoice ownChoice(const jobCall *call) {
  callChoice own = purposes[call->purpose].own;
  if (call->fp8) own.cell = treeSimple;
  if (call->purpose == incidental && call->collective != allreduce) own.cell = ringLL;
  return own;
}

static double halvings(callChoice choice) { return log2((double)commChannels / choice.channels); }

static double gradientsShare(callChoice choice) {
  if (choice.cell == treeSimple) return 0.02 + 0.01 * halvings(choice); /* it takes SMs from the backward pass */
  if (choice.cell != ringSimple) return 0.06 + 0.01 * halvings(choice);
  if (choice.channels > 12) return 0;
  return choice.channels >= 6 ? -0.04 : 0.05;
}

/* Returns the share of the step's time that a choice adds, if all calls of a purpose get it. */
static double stepShare(callPurpose purpose, callChoice choice) {
  if (purpose == incidental) return 0;
  if (purpose == gradients) return gradientsShare(choice);
  double forChannels = 0.03 * halvings(choice);
  if (choice.cell == purposes[purpose].own.cell) return forChannels;
  if (purpose == activations && choice.cell == ringSimple) return forChannels - 0.02;
  return forChannels + 0.03;
}

double addedShare(const jobCall *call, callChoice choice) {
  double share = stepShare(call->purpose, choice) - stepShare(call->purpose, ownChoice(call));
  if (variant.noGain) share = fmax(share, 0);
  return share / purposes[call->purpose].callsPerStep;
}

static double kernelFactor(const jobCall *call, callChoice choice) {
  if (call->purpose == incidental) return 1;
  double forChannels = sqrt((double)commChannels / choice.channels);
  if (choice.cell == purposes[call->purpose].own.cell) return forChannels;
  int fastest = call->purpose == gradients ? treeSimple : ringSimple;
  return forChannels * (choice.cell == fastest ? 0.7 : 1.4);
}

callTiming timingOf(const jobCall *call, callChoice choice) {
  callTiming timing = purposes[call->purpose].timing;
  timing.slotMicros += stepMicros * addedShare(call, choice);
  timing.kernelMicros = fmin(timing.kernelMicros * kernelFactor(call, choice), 0.9 * timing.slotMicros);
  return timing;
}

double settingsFactor(void) { return variant.maxCtas > commChannels ? 1.05 : 1; }
