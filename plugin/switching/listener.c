#include "listener.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "profiler/recorder.h"

/* All ranks read one file. So each pauses for longer in a large job, and when the file system is slow to answer. */
static const uint64_t shortestPause = 20 * nanosPerMilli, longestPause = 5 * (uint64_t)nanosPerSecond;
static const uint64_t pausePerRank = nanosPerMilli / 4, pausePerRead = 20;

/* An idle controller is not asked as often. Its first roll call wakes the ranks up. */
static const uint64_t silencePerPause = 50, longestIdlePause = nanosPerSecond;

/* A switch is aborted after this long, so that it is not still open if the folder goes away much later. */
static const uint64_t longestSwitch = 180 * (uint64_t)nanosPerSecond;
static const uint64_t longestTimedSilence = 600 * (uint64_t)nanosPerSecond;

enum { latestBytes = 64 };

static const char *folder;
static uint64_t mostRanks, patience;
static const outcome *lastSeen;

static uint64_t pauseAfter(uint64_t began, uint64_t silence) {
  uint64_t whenIdle = silence / silencePerPause < longestIdlePause ? silence / silencePerPause : longestIdlePause;
  uint64_t nanos = shortestPause + whenIdle + pausePerRank * LOAD(mostRanks) + pausePerRead * (steadyTime() - began);
  return nanos < longestPause ? nanos : longestPause;
}

/* Opening the file anew is what shows another host's writes. A torn text is harmless: it only says where to look. */
static bool readLatest(char text[latestBytes]) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/latest", folder);
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  ssize_t size = read(file, text, latestBytes - 1);
  close(file);
  if (size > 0) text[size] = '\0';
  return size > 0;
}

static void followToOutcome(outcome *of) {
  uint64_t start = steadyTime();
  for (uint64_t began = start; outcomeLook(of, began - start > longestSwitch) == outcomeUnknown; began = steadyTime()) {
    outcomePause(of, pauseAfter(began, 0));
  }
}

/* Returns false if the switch has to be read again. */
static bool takePart(uint16_t number) {
  outcome *own = malloc(sizeof *own);
  if (!own) return false;
  *own = (outcome){.switches = folder, .number = number, .patience = patience};

  switchRequest request = {.outcome = own};
  hostRunInGo(goOfferSwitch, &request); /* if it fails midway, some ranks have not accepted */
  if (!request.hasBarriers) {
    if (request.isNamed) recorderSetTimed(request.isTimed, request.isJobTimed);
    bool isOver = request.isRead || outcomeLook(own, false) == outcomeAbort;
    free(own);
    return isOver;
  }

  own->seenBefore = lastSeen;
  lastSeen = own;
  if (request.isDeclined) outcomeDecline(own);
  recorderSetTimed(request.isTimed, request.isJobTimed); /* which also writes what was accepted */
  followToOutcome(own);
  return true;
}

static void *keepListening(void *unused) {
  char heard[latestBytes] = "", latest[latestBytes];
  unsigned long over = 0;
  bool isAbandoned = false;
  for (uint64_t lastHeard = steadyTime();;) {
    uint64_t began = steadyTime();
    bool isRead = readLatest(latest);
    if (isRead && strcmp(latest, heard) != 0) {
      strcpy(heard, latest);
      lastHeard = began;
      isAbandoned = false;
      recorderListen(); /* so any change is also a roll call */
    } else if (!isAbandoned && began - lastHeard > longestTimedSilence) {
      isAbandoned = true;
      recorderSetTimed(false, false);
    }

    uint64_t pause = pauseAfter(began, began - lastHeard);
    unsigned long number = strtoul(heard, NULL, 10);
    if (isRead && over < number && number <= UINT16_MAX && takePart(number)) over = number;
    nanosleep(&(struct timespec){pause / nanosPerSecond, pause % nanosPerSecond}, NULL);
  }
  return unused;
}

void listenerStart(const char *switches, uint64_t ranks, unsigned patienceSeconds) {
  if (ranks > mostRanks) STORE(mostRanks, ranks);
  if (folder) return;
  folder = switches;
  patience = patienceSeconds * (uint64_t)nanosPerSecond;
  pthread_t thread;
  if (hostStartThread(&thread, keepListening, NULL) == 0) pthread_detach(thread);
}
