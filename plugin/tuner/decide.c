/* The order in which a call is decided. No other file chooses an answer, or writes one into NCCL's memory.
 *
 *   1. Check the arguments.                                  decideCall
 *   2. Look the answer up.                                   decideInFull
 *   3. Under a controller, let the latest switch replace it.  decideAsSteered
 *   4. Let the observers see it, beside NCCL's own costs.    decideInFull
 *   5. If it names no cell, let the base tuner decide.       decideInFull
 *   6. Give it to NCCL.                                      decideInFull
 *
 * The shortcut is steps 2, 4 and 6, specialised for the usual call of a communicator that needs nothing more.
 * To add a step, put it into decideInFull, and have decideChoosePath send the communicators that need it there. */
#include "basetuner.h"
#include "decide.h"
#include "log.h"
#include "observers.h"
#include "profiler/profiler.h"
#include "search.h"
#include "switching/choice.h"

/* A cost of 0 in one offered cell is the only way to choose that all releases of NCCL agree on. */
ALWAYS_INLINE void giveToNccl(costtableAnswer answer, float *costs, int *channels) {
  if (answer.cell >= 0) costs[answer.cell] = 0;
  if (!channels) return;
  /* Keeps NCCL's count if the answer has none. A branch here would follow the sizes, and often be mispredicted. */
  int keptBits = -(answer.channels == 0);
  *channels = answer.channels | (*channels & keptBits);
}

static const char *const doubts[] = {
    [doubtOfOutcome] = "this collective fails, because the rank accepted a switch of its rules and then could not "
                       "reach the folder in NCCL_GOTUNER_PLAN; the other ranks may have switched",
    [doubtOfCount] = "this collective fails, because NCCL stopped reporting its events to gotuner during a switch or a "
                     "trial, as after a change through RAS; the rank cannot tell what the other ranks choose",
};

/* Returns false if the call has no safe answer. A guess could hang the job, or return wrong sums. */
static __attribute__((noinline)) bool decideAsSteered(communicator *comm, const costtableCall *call,
                                                      costtableAnswer *answer) {
  if (isProbe(call)) return true;
  profiler *prof = comm->prof;
  launchDoubt doubt = launchesNoteAsk(&prof->launches, prof->trace, call, profilerHasOurMask(prof));
  if (doubt != doubtNone) {
    logFailure(&comm->caller, NULL, doubts[doubt]);
    return false;
  }
  choiceLabel label = choiceMake(&prof->launches, &comm->table, call, answer);
  observeAsk(comm, call, label);
  const barrier *passed = prof->launches.passed;
  if (label.candidate != planStandingCandidate || (passed && passed->plan->standing)) {
    answer->choice = comm->numRules + statsSwitched;
  }
  return true;
}

/* noipa keeps the compiler from merging this into the shortcuts, which would then have to save its registers. */
static __attribute__((noipa)) int decideInFull(void *context, int collective, size_t bytes, int pipeOps, float *costs,
                                               int algorithms, int protocols, int regBuff, int *channels) {
  communicator *comm = context;
  const costtableCall call = {collective, pipeOps, algorithms, protocols, regBuff, bytes, costs};

  costtableAnswer answer = costtableSearch(&comm->table, &call, observePassedOver, comm);
  /* A step that changes the answer belongs here, so that the observers see what NCCL is given. */
  if (unlikely(comm->isSteered) && !decideAsSteered(comm, &call, &answer)) return abiSystemError;
  observeAnswer(comm, &call, answer);
  int result = abiSuccess;
  if (unlikely(comm->base) && answer.cell < 0) result = baseDecide(comm->base, &call, costs, channels);
  giveToNccl(answer, costs, channels);
  return result;
}

/* An error would fail the collective and could hang its peers, so a call that we cannot read is left alone. */
static __attribute__((noipa, cold)) int leaveAlone(void *context, int collective, size_t bytes, int pipeOps,
                                                   float *costs, int algorithms, int protocols, int regBuff,
                                                   int *channels) {
  const communicator *comm = context;
  if (!comm || !comm->base || !costs) return abiSuccess;
  const costtableCall call = {collective, pipeOps, algorithms, protocols, regBuff, bytes, costs};
  return baseDecide(comm->base, &call, costs, channels);
}

/* Returns false, having changed nothing, if the call takes decideInFull. Each caller passes a constant for counting. */
ALWAYS_INLINE bool takeShortcut(communicator *comm, bool counting, int collective, size_t bytes, int pipeOps,
                                float *costs, int regBuff, int *channels) {
  const costtableCall call = {collective, pipeOps, abiNumAlgorithms, abiNumProtocols, regBuff, bytes, costs};
  costtableAnswer answer;
  if (!costtableShortcut(&comm->table, &call, &answer)) return false;
  if (counting) observeCount(comm, &call, answer);
  giveToNccl(answer, costs, channels);
  return true;
}

static int decideAndCount(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                          int protocols, int regBuff, int *channels) {
  if (takeShortcut(context, true, collective, bytes, pipeOps, costs, regBuff, channels)) return abiSuccess;
  return decideInFull(context, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}

void decideChoosePath(communicator *comm) {
  if (comm->confirm || comm->surveys || comm->isSteered || comm->base) {
    comm->detour = decideInFull;
  } else if (comm->stats) {
    comm->detour = decideAndCount;
  } else {
    comm->detour = NULL;
  }
}

int decideCall(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms, int protocols,
               int regBuff, int *channels) {
  communicator *comm = context;
  if (unlikely(!comm || !costs || (unsigned)collective >= abiNumCollectives)) {
    return leaveAlone(comm, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
  }

  /* A bucket holds a cell's index, which is right only for a cost table of the usual size. */
  if (unlikely(algorithms != abiNumAlgorithms || protocols != abiNumProtocols)) {
    return decideInFull(comm, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
  }
  if (unlikely(comm->detour)) {
    return comm->detour(comm, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
  }
  if (takeShortcut(comm, false, collective, bytes, pipeOps, costs, regBuff, channels)) return abiSuccess;
  return decideInFull(comm, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}
