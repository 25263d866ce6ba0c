#include "choice.h"

#include <limits.h>

#include "search.h"

static void ignorePassedOver(void *listener, const costtableCall *call, uint32_t choice) {
  (void)listener, (void)call, (void)choice;
}

static int scheduledCandidate(const launchState *launches, planSchedule schedule) {
  return launches->step < schedule.steps ? schedule.candidates[launches->step] : planStandingCandidate;
}

/* Ring rounds at each rank in turn, which fp8 cannot bear. */
static bool losesPrecision(const launchState *launches, const costtable *ownRules, const costtableCall *call,
                           costtableAnswer answer) {
  return costtableIsRing(call, answer.cell) && (launches->group.reducesFp8 || costtableWithholdsRing(ownRules, call));
}

static choiceLabel tryRival(launchState *launches, const costtable *ownRules, const costtableCall *call,
                            costtableAnswer *answer) {
  const switchPlan *plan = launches->passed->plan;
  costtableAnswer rivals = costtableSearch(plan->rival, call, ignorePassedOver, NULL);
  bool isSame = rivals.cell == answer->cell && rivals.channels == answer->channels;
  if (isSame || losesPrecision(launches, ownRules, call, rivals)) return (choiceLabel){traceNone, 0};

  choiceLabel label = {planRivalClass, scheduledCandidate(launches, plan->rivalSchedule)};
  if (label.candidate != planStandingCandidate) *answer = rivals;
  launchesNoteCandidate(launches, label.classIndex, label.candidate, 0);
  return label;
}

static const planClass *classOf(const switchPlan *plan, const costtableCall *call) {
  for (const planClass *class = plan->classes; class < plan->classes + plan->numClasses; class++) {
    const planCalls *calls = &class->calls;
    if (call->collective == calls->collective && calls->min <= call->bytes && call->bytes <= calls->max) return class;
  }
  return NULL;
}

/* This is trial.Class.Candidate. */
static bool isSkippedByPilot(const launchState *launches, const planClass *class) {
  return gateTallyOf(launches->gate, &class->calls) * UINT64_C(0x9e3779b97f4a7c15) >> 48 < class->pilotSkips;
}

static choiceLabel tryCandidate(launchState *launches, const costtable *ownRules, const costtableCall *call,
                                costtableAnswer *answer) {
  const planClass *class = classOf(launches->passed->plan, call);
  if (!class) return (choiceLabel){traceNone, 0};

  int entry = scheduledCandidate(launches, class->schedule);
  choiceLabel label = {class->index, entry & ~planPilot};
  unsigned samples = class->samples;
  if (entry & planPilot) {
    if (isSkippedByPilot(launches, class)) label.candidate = planStandingCandidate;
    samples = label.candidate == planStandingCandidate ? 0 : UINT_MAX;
  }
  if (label.candidate != planStandingCandidate) {
    const planChoice *choice = &class->choices[label.candidate - 1];
    costtableAnswer tried = {costtableCheapest(call, choice->algorithm, choice->protocol), answer->choice,
                             choice->channels};
    if (tried.cell < 0 || losesPrecision(launches, ownRules, call, tried)) {
      label.candidate = planStandingCandidate;
    } else {
      *answer = tried;
    }
  }
  launchesNoteCandidate(launches, label.classIndex, label.candidate, samples);
  return label;
}

choiceLabel choiceMake(launchState *launches, const costtable *ownRules, const costtableCall *call,
                       costtableAnswer *answer) {
  const choiceLabel untried = {traceNone, planStandingCandidate};
  if (!launches->passed) return untried;

  const switchPlan *plan = launches->passed->plan;
  bool mayBeBroadcasts = launchesMayBeBroadcasts(launches, call);
  if (plan->standing && !(plan->guardsBroadcasts && mayBeBroadcasts)) {
    *answer = costtableSearch(plan->standing, call, ignorePassedOver, NULL);
  }
  /* A graph would keep a candidate for good. */
  if (launches->group.isCaptured || mayBeBroadcasts) return untried;
  return plan->rival ? tryRival(launches, ownRules, call, answer) : tryCandidate(launches, ownRules, call, answer);
}
