/* The order in which a call is decided. No other file chooses an answer, or writes one into NCCL's memory.
 *
 *   1. Check the arguments.                                  decideCall
 *   2. Look the answer up.                                   decideInFull
 *   3. Under a plan, let the scheduled candidate replace it. decideInTrial
 *   4. Let the observers see it, beside NCCL's own costs.    decideInFull
 *   5. If it names no cell, let the base tuner decide.       decideInFull
 *   6. Give it to NCCL.                                      decideInFull
 *
 * The shortcut is steps 2, 4 and 6, specialised for the usual call of a communicator that needs nothing more.
 * To add a step, put it into decideInFull, and have decideChoosePath send the communicators that need it there. */
#include "base.h"
#include "observe.h"
#include "plugin.h"
#include "search.h"

/* A cost of 0 in one offered cell is the only way to choose that all releases of NCCL agree on. */
ALWAYS_INLINE void giveToNccl(costtableAnswer answer, float *costs, int *channels) {
  if (answer.cell >= 0) costs[answer.cell] = 0;
  if (!channels) return;
  /* Keeps NCCL's count if the answer has none. A branch here would follow the sizes, and often be mispredicted. */
  int keptBits = -(answer.channels == 0);
  *channels = answer.channels | (*channels & keptBits);
}

static void ignorePassedOver(void *listener, const costtableCall *call, uint32_t choice) {
  (void)listener, (void)call, (void)choice;
}

/* Returns false if a candidate other than the baseline cannot decide the call. */
static bool answerOfCandidate(const communicator *comm, const costtableCall *call, const trialClass *class,
                              int candidate, costtableAnswer *answer) {
  const launchState *launches = &comm->prof->launches;
  if (launches->plan->alternative) {
    *answer = costtableSearch(launches->plan->alternative, call, ignorePassedOver, NULL);
  } else {
    const trialChoice *choice = &class->choices[candidate - 1];
    answer->cell = costtableCheapest(call, choice->algorithm, choice->protocol);
    answer->channels = choice->channels;
    if (answer->cell < 0) return false;
  }
  /* Ring rounds at each rank in turn, which fp8 cannot bear. */
  bool isRing = costtableIsRing(call, answer->cell);
  return !(isRing && (launches->group.reducesFp8 || costtableWithholdsRing(&comm->table, call)));
}

static __attribute__((noinline)) costtableAnswer decideInTrial(communicator *comm, const costtableCall *call,
                                                               costtableAnswer baseline) {
  if (isProbe(call)) return baseline;
  launchState *launches = &comm->prof->launches;
  const trialClass *class = trialClassOf(launches->plan, call->collective, call->bytes);
  int candidate = class ? launchesCandidate(launches, class, call->collective) : trialBaselineCandidate;
  costtableAnswer answer = baseline;
  if (candidate != trialBaselineCandidate && !answerOfCandidate(comm, call, class, candidate, &answer)) {
    candidate = trialBaselineCandidate;
    answer = baseline;
  }
  launchesNoteAsk(launches, call, class, candidate);
  observeAsk(comm, call, class, candidate);
  return answer;
}

/* noipa keeps the compiler from merging this into the shortcuts, which would then have to save its registers. */
static __attribute__((noipa)) int decideInFull(void *context, int collective, size_t bytes, int pipeOps, float *costs,
                                               int algorithms, int protocols, int regBuff, int *channels) {
  communicator *comm = context;
  const costtableCall call = {collective, pipeOps, algorithms, protocols, regBuff, bytes, costs};

  costtableAnswer answer = costtableSearch(&comm->table, &call, observePassedOver, comm);
  /* A step that changes the answer belongs here, so that the observers see what NCCL is given. */
  if (unlikely(comm->plan)) answer = decideInTrial(comm, &call, answer);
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
  if (comm->confirm || comm->surveys || comm->plan || comm->base) {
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
