#define _GNU_SOURCE
#include "recorder.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "calllog.h"
#include "host.h"

enum {
  collectorPause = 10 * nanosPerMilli,
  pollingPause = nanosPerMilli,
  /* The state is written after a quarter of the process's time so far, within these bounds, so that a short job has
   * records too. A steered log always has the shortest pause, as the last calls before a crash name its cause. */
  shortestPause = 20 * nanosPerMilli,
  longestPause = 800 * nanosPerMilli,
  /* The job waits no longer than this for the last write. */
  patience = 2 * nanosPerSecond,
};

/* A process that hears its controller writes its state at each roll call, and so need hardly write it unasked. */
static const uint64_t longestUnaskedPause = 60 * (uint64_t)nanosPerSecond;

/* A change to the list of traces takes both locks, in this order. Neither is held while a file is used. */
static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER, writing = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t collectorHasWork = PTHREAD_COND_INITIALIZER;
static pthread_cond_t writerHasWork = PTHREAD_COND_INITIALIZER, writerIsDone = PTHREAD_COND_INITIALIZER;
static pthread_t collector, writer;
static bool hasCollector, hasWriter, isSteered;

static commTrace *traces;
static uint64_t tracesEver;
static bool isTimed, keepsLog, listens; /* the process */
static bool samplesWaits = true;        /* as long as any process of its job is timed */
static bool isTimedAsTold;              /* and no longer by whether it leads */
static bool collectorMustEnd, writerMustEnd;

/* These are under `writing`. */
static byteBuffer endedTraces;          /* a frame each */
static uint64_t changes, changesOnFile; /* that call for a state at once */

static void waitAtMost(uint64_t nanos, pthread_cond_t *condition, pthread_mutex_t *mutex) {
  struct timespec deadline = deadlineIn(nanos);
  pthread_cond_timedwait(condition, mutex, &deadline);
}

static void collectNote(const hookNote *taken) {
  switch ((noteKind)taken->kind) {
  case noteCall:
    callLogCall(taken);
    if (taken->trace->hasOwnClock && taken->call.traits.fields.kind != traceKindAsk) {
      timerReaderAddOp(taken->trace, taken);
    }
    return;
  case noteTimer: timerReaderAddTimer(taken->trace, taken->timer); return;
  case noteSpan: callLogSpan(taken->trace, taken->number, taken->span.start, taken->span.end); return;
  case noteDropped: callLogDropped(taken->trace, taken->number); return;
  }
}

/* Takes every note that has been begun, so that none is left to point at a trace which is then freed. */
static void collectNotes(void) {
  uint64_t waiting = hookQueueWaiting();
  callLogSetTime(hostTime());
  for (; waiting > 0; waiting--) {
    hookNote taken;
    bool followsLoss;
    while (!hookQueueTake(&taken, &followsLoss)) sched_yield();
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
    for (commTrace *trace = traces; trace; trace = trace->next) {
      timerReaderAdvance(trace, now - last);
      needsPolls |= LOAD(trace->timers.hasPolled) && (isTimed || trace->timerReader.oldest);
    }
    last = now;
    if (traces && (isTimed || samplesWaits)) {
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
static bool needsTotals(const commTrace *trace) { return trace->rank == 0 || trace->leads || trace->isTimed; }

/* Adds the list of communicators. Their latest groups matter in a hang, so they come if nothing has been launched. */
static bool encodeTraces(byteBuffer *to) {
  static uint64_t earlierLaunches;
  uint64_t count = 0, launches = 0;
  for (commTrace *trace = traces; trace; trace = trace->next) {
    count++;
    launches += LOAD(trace->kernelLaunches);
  }
  bool standsStill = launches == earlierLaunches;
  earlierLaunches = launches;

  bufferAddNumber(to, count);
  for (commTrace *trace = traces; trace; trace = trace->next) {
    if (!commTraceEncode(trace, (commTraceParts){needsTotals(trace), standsStill, listens}, to)) return false;
  }
  return !to->hasFailed;
}

/* The caller holds `writing`, which is released meanwhile. */
static void writeState(void) {
  uint64_t included = changes;
  processState state = {.time = hostTime(), .isExiting = writerMustEnd, .keepsLog = keepsLog};
  state.communicatorsEver = tracesEver;
  state.ended = endedTraces;
  endedTraces = (byteBuffer){0};
  bool isWhole = encodeTraces(&state.living);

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
  uint64_t pause = age / 4, longest = listens && !isTimed ? longestUnaskedPause : longestPause;
  return pause < shortestPause ? shortestPause : pause > longest ? longest : pause;
}

static void *keepWriting(void *unused) {
  uint64_t started = steadyTime(), written = started;
  pthread_mutex_lock(&writing);
  while (!writerMustEnd) {
    uint64_t now = steadyTime(), pause = pauseAtAge(written - started);
    bool isLogUrgent = isSteered && isTimed;
    bool hasWork = traces != NULL;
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
  writeState();
  pthread_mutex_unlock(&writing);
  return unused;
}

/* Gives up at the deadline, as the thread that exits may hold the lock, and the file system may stand still. */
static void endThread(pthread_t thread, bool *mustEnd, pthread_cond_t *hasWork, pthread_mutex_t *mutex) {
  struct timespec deadline = deadlineIn(patience);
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

int recorderStart(tracePaths paths, bool mayBeSteered) {
  if (hasWriter) return 0;
  isSteered = mayBeSteered;
  traceFilesOpen(paths, mayBeSteered);
  int failure = hasCollector ? 0 : hostStartThread(&collector, keepCollecting, NULL);
  if (failure) return failure;
  hasCollector = true;
  failure = hostStartThread(&writer, keepWriting, NULL);
  if (failure) return failure;
  hasWriter = true;
  atexit(endThreadsAtExit);
  return 0;
}

static bool holdsLowerRank(const commTrace *trace) {
  const communicatorIdentity *own = &trace->identity;
  for (const commTrace *other = traces; other; other = other->next) {
    bool isSame = other->identity.id == own->id && other->identity.nodes == own->nodes &&
                  other->identity.ranks == own->ranks;
    if (isSame && other->rank < trace->rank) return true;
  }
  return false;
}

/* The caller holds `writing`. */
static void noteChange(void) {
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
static void chooseTimedTraces(bool leads) {
  isTimed = leads || !isSteered;
  keepsLog = isTimed || (keepsLog && isTimedAsTold);
  for (commTrace *each = traces; each; each = each->next) {
    STORE(each->leads, leads && !holdsLowerRank(each));
    STORE(each->isTimed, each->leads || !isSteered);
    STORE(each->samplesWaits, samplesWaits);
  }
  noteChange();
  pthread_cond_signal(&collectorHasWork);
}

void recorderAdd(commTrace *trace, bool leads) {
  lockBoth();
  trace->number = tracesEver++;
  trace->next = traces;
  traces = trace;
  chooseTimedTraces(isTimedAsTold ? isTimed : leads);
  unlockBoth();
}

void recorderSetTimed(bool isWanted, bool isJobTimed) {
  lockBoth();
  samplesWaits = isJobTimed;
  if (isWanted && !isTimed) {
    collectNotes();
    callLogGap();
  }
  isTimedAsTold = true;
  chooseTimedTraces(isWanted);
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
  commTrace *trace = traces;
  while (trace && trace->number != number) trace = trace->next;
  bool isAccepted = trace && gateOffer(&trace->gate, offered);
  pthread_mutex_unlock(&writing);
  return isAccepted;
}

void recorderHurry(void) {
  pthread_mutex_lock(&writing);
  noteChange();
  pthread_mutex_unlock(&writing);
}

/* The caller holds `writing`. */
static void awaitWriter(void) {
  struct timespec deadline = deadlineIn(patience);
  for (uint64_t wanted = changes; changesOnFile < wanted && !writerMustEnd;) {
    if (pthread_cond_timedwait(&writerIsDone, &writing, &deadline) != 0) return;
  }
}

void recorderRemove(commTrace *trace) {
  /* A thread that was cancelled while it waits would keep a lock. */
  int cancelState;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelState);
  pthread_mutex_lock(&collecting);
  collectNotes();
  timerReaderAdvance(trace, 0);
  timerReaderClose(trace);

  pthread_mutex_lock(&writing);
  commTrace **link = &traces;
  while (*link != trace) link = &(*link)->next;
  *link = trace->next;
  pthread_mutex_unlock(&collecting);

  size_t frame = bufferBeginFrame(&endedTraces);
  commTraceEncode(trace, (commTraceParts){.withTotals = needsTotals(trace), .withRecentGroups = true}, &endedTraces);
  bufferEndFrame(&endedTraces, frame);
  if (!traces) {
    noteChange();
    awaitWriter();
  }
  pthread_mutex_unlock(&writing);
  pthread_setcancelstate(cancelState, NULL);
  free(trace->description);
  free(trace);
}
