#define _GNU_SOURCE
#include "recorder.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "calllog.h"
#include "plugin.h"

enum {
  collectorPause = 10 * nanosPerMilli,
  pollingPause = nanosPerMilli,
  /* The state is written after a quarter of the process's time so far, within these bounds, so that a short job has
   * records too. A log under a plan always has the shortest pause, as the last calls before a crash name its cause. */
  shortestPause = 20 * nanosPerMilli,
  longestPause = 800 * nanosPerMilli,
  /* The job waits no longer than this for the last write. */
  patience = 2 * nanosPerSecond,
};

/* A change to the list of tracers takes both locks, in this order. Neither is held while a file is used. */
static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER, writing = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t collectorHasWork = PTHREAD_COND_INITIALIZER;
static pthread_cond_t writerHasWork = PTHREAD_COND_INITIALIZER, writerIsDone = PTHREAD_COND_INITIALIZER;
static pthread_t collector, writer;
static bool hasCollector, hasWriter, underPlan;

static tracer *tracers;
static uint64_t tracersEver;
static bool isTimed, isMadeToLead, listens, isAtRest; /* the process */
static bool collectorMustEnd, writerMustEnd;

/* These are under `writing`. */
static byteBuffer endedTracers;             /* a frame each */
static uint64_t changes, changesOnFile; /* that call for a state at once */

static struct timespec timeIn(uint64_t nanos) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  nanos += now.tv_nsec;
  return (struct timespec){now.tv_sec + nanos / nanosPerSecond, nanos % nanosPerSecond};
}

static void waitAtMost(uint64_t nanos, pthread_cond_t *condition, pthread_mutex_t *mutex) {
  struct timespec deadline = timeIn(nanos);
  pthread_cond_timedwait(condition, mutex, &deadline);
}

static void collectNote(const hookNote *taken) {
  switch ((noteKind)taken->kind) {
  case noteCall:
    callLogCall(taken);
    if (taken->trace->hasOwnClock && taken->call.traits.fields.kind != traceKindAsk) timelineAddOp(taken->trace, taken);
    return;
  case noteTimer: timelineAddTimer(taken->trace, taken->timer); return;
  case noteSpan: callLogSpan(taken->trace, taken->number, taken->span.start, taken->span.end); return;
  case noteDropped: callLogDropped(taken->trace, taken->number); return;
  }
}

/* Takes every note that has been begun, so that none is left to point at a tracer which is then freed. */
static void collectNotes(void) {
  uint64_t waiting = notesWaiting();
  callLogSetTime(hostTime());
  for (; waiting > 0; waiting--) {
    hookNote taken;
    bool followsLoss;
    while (!notesTake(&taken, &followsLoss)) sched_yield();
    if (followsLoss) callLogGap();
    collectNote(&taken);
  }
}

static void *keepCollecting(void *unused) {
  pthread_mutex_lock(&collecting);
  for (uint64_t last = steadyTime(); !collectorMustEnd;) {
    collectNotes();
    uint64_t now = steadyTime();
    bool needsPolls = false;
    for (tracer *trace = tracers; trace; trace = trace->next) {
      timelineAdvance(trace, now - last);
      needsPolls |= LOAD(trace->stopwatch.hasPolled);
    }
    last = now;
    if (tracers && isTimed && !isAtRest) {
      waitAtMost(needsPolls ? pollingPause : collectorPause, &collectorHasWork, &collecting);
    } else {
      pthread_cond_wait(&collectorHasWork, &collecting);
    }
  }
  collectNotes(); /* but no times, as the driver may be shutting down */
  pthread_mutex_unlock(&collecting);
  return unused;
}

/* Ranks of a communicator run the same ops, so under a plan one rank's totals will do. */
static bool needsTotals(const tracer *trace) { return trace->rank == 0 || trace->leads || trace->isTimed; }

/* Adds the list of communicators. Their latest groups matter in a hang, so they come if nothing has been launched. */
static bool encodeTracers(byteBuffer *to) {
  static uint64_t earlierLaunches;
  uint64_t count = 0, launches = 0;
  for (tracer *trace = tracers; trace; trace = trace->next) {
    count++;
    launches += LOAD(trace->kernelLaunches);
  }
  bool standsStill = launches == earlierLaunches;
  earlierLaunches = launches;

  bufferAddNumber(to, count);
  for (tracer *trace = tracers; trace; trace = trace->next) {
    if (!tracerEncode(trace, (tracerParts){needsTotals(trace), standsStill, listens}, to)) return false;
  }
  return !to->hasFailed;
}

/* The caller holds `writing`, which is released meanwhile. */
static void writeState(void) {
  uint64_t included = changes;
  processState state = {.time = hostTime(), .isExiting = writerMustEnd, .isTimed = isTimed};
  state.communicatorsEver = tracersEver;
  state.ended = endedTracers;
  endedTracers = (byteBuffer){0};
  bool isWhole = encodeTracers(&state.living);

  pthread_mutex_unlock(&writing);
  traceFilesWrite(&state, isWhole);
  bufferFree(&state.ended);
  bufferFree(&state.living);
  pthread_mutex_lock(&writing);
  changesOnFile = included;
  pthread_cond_broadcast(&writerIsDone);
}

static void writeLog(void) {
  pthread_mutex_unlock(&writing);
  traceFilesWriteLog();
  pthread_mutex_lock(&writing);
}

static uint64_t pauseAtAge(uint64_t age) {
  uint64_t pause = age / 4;
  return pause < shortestPause ? shortestPause : pause > longestPause ? longestPause : pause;
}

static void *keepWriting(void *unused) {
  uint64_t started = steadyTime(), written = started;
  pthread_mutex_lock(&writing);
  while (!writerMustEnd) {
    uint64_t now = steadyTime(), pause = pauseAtAge(written - started);
    bool isLogUrgent = underPlan && isTimed;
    bool hasWork = tracers && !isAtRest;
    if (changes != changesOnFile || (hasWork && now - written >= pause)) {
      written = now;
      writeState();
    } else if (!hasWork) {
      pthread_cond_wait(&writerHasWork, &writing);
    } else {
      waitAtMost(isLogUrgent ? shortestPause : written + pause - now, &writerHasWork, &writing);
      if (isLogUrgent) writeLog();
    }
  }
  if (!isAtRest) writeState();
  pthread_mutex_unlock(&writing);
  return unused;
}

/* Gives up at the deadline, as the thread that exits may hold the lock, and the file system may stand still. */
static void endThread(pthread_t thread, bool *mustEnd, pthread_cond_t *hasWork, pthread_mutex_t *mutex) {
  struct timespec deadline = timeIn(patience);
  if (pthread_mutex_timedlock(mutex, &deadline) != 0) return;
  *mustEnd = true;
  pthread_cond_signal(hasWork);
  pthread_mutex_unlock(mutex);
  pthread_timedjoin_np(thread, NULL, &deadline);
}

/* This is registered after CUDA has started, so it runs before CUDA's own handlers take the contexts down. */
static void endThreadsAtExit(void) {
  if (hostIsForkedChild()) return;
  endThread(collector, &collectorMustEnd, &collectorHasWork, &collecting);
  endThread(writer, &writerMustEnd, &writerHasWork, &writing);
}

int recorderStart(tracePaths paths, bool isUnderPlan) {
  if (hasWriter) return 0;
  underPlan = isUnderPlan;
  traceFilesOpen(paths, isUnderPlan);
  int failure = hasCollector ? 0 : hostStartThread(&collector, keepCollecting, NULL);
  if (failure) return failure;
  hasCollector = true;
  failure = hostStartThread(&writer, keepWriting, NULL);
  if (failure) return failure;
  hasWriter = true;
  atexit(endThreadsAtExit);
  return 0;
}

static bool holdsLowerRank(const tracer *trace) {
  const communicatorIdentity *own = &trace->identity;
  for (const tracer *other = tracers; other; other = other->next) {
    bool isSame = other->identity.id == own->id && other->identity.nodes == own->nodes &&
                  other->identity.ranks == own->ranks;
    if (isSame && other->rank < trace->rank) return true;
  }
  return false;
}

/* The caller holds `writing`. */
static void noteChange(void) {
  if (isAtRest) return;
  changes++;
  pthread_cond_signal(&writerHasWork);
}

static void lockBoth(void) {
  pthread_mutex_lock(&collecting);
  pthread_mutex_lock(&writing);
}

static void unlockBoth(void) {
  pthread_mutex_unlock(&writing);
  pthread_mutex_unlock(&collecting);
}

/* The caller holds both locks. */
static void chooseTimedTracers(bool leads) {
  if (isAtRest) return;
  isTimed = leads || !underPlan;
  for (tracer *each = tracers; each; each = each->next) {
    STORE(each->leads, leads && !holdsLowerRank(each));
    STORE(each->isTimed, each->leads || !underPlan);
  }
  noteChange();
  pthread_cond_signal(&collectorHasWork);
}

void recorderAdd(tracer *trace, bool leads) {
  lockBoth();
  trace->number = tracersEver++;
  trace->next = tracers;
  tracers = trace;
  chooseTimedTracers(leads || isMadeToLead);
  unlockBoth();
}

void recorderLead(void) {
  lockBoth();
  isMadeToLead = true;
  chooseTimedTracers(true);
  unlockBoth();
}

void recorderListen(void) {
  pthread_mutex_lock(&writing);
  listens = true;
  noteChange();
  pthread_mutex_unlock(&writing);
}

bool recorderOffer(uint64_t number, barrier *offered) {
  pthread_mutex_lock(&writing);
  tracer *trace = tracers;
  while (trace && trace->number != number) trace = trace->next;
  bool isAccepted = trace && gateOffer(&trace->gate, offered);
  pthread_mutex_unlock(&writing);
  return isAccepted;
}

void recorderRest(void) {
  lockBoth();
  for (tracer *each = tracers; each; each = each->next) STORE(each->isTimed, false);
  noteChange();
  isAtRest = true;
  unlockBoth();
}

void recorderHurry(void) {
  pthread_mutex_lock(&writing);
  noteChange();
  pthread_mutex_unlock(&writing);
}

/* The caller holds `writing`. */
static void awaitWriter(void) {
  struct timespec deadline = timeIn(patience);
  for (uint64_t wanted = changes; changesOnFile < wanted && !writerMustEnd;) {
    if (pthread_cond_timedwait(&writerIsDone, &writing, &deadline) != 0) return;
  }
}

void recorderRemove(tracer *trace) {
  /* A thread that was cancelled while it waits would keep a lock. */
  int cancelState;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelState);
  pthread_mutex_lock(&collecting);
  collectNotes();
  timelineAdvance(trace, 0);
  timelineClose(trace);

  pthread_mutex_lock(&writing);
  tracer **link = &tracers;
  while (*link != trace) link = &(*link)->next;
  *link = trace->next;
  pthread_mutex_unlock(&collecting);

  if (!isAtRest) {
    size_t frame = bufferBeginFrame(&endedTracers);
    tracerEncode(trace, (tracerParts){.withTotals = needsTotals(trace), .withRecentGroups = true}, &endedTracers);
    bufferEndFrame(&endedTracers, frame);
  }
  if (!tracers) {
    noteChange();
    awaitWriter();
  }
  pthread_mutex_unlock(&writing);
  pthread_setcancelstate(cancelState, NULL);
  free(trace->description);
  free(trace);
}
