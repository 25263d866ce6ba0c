#include "steering.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin.h"
#include "recorder.h"

/* All ranks read one file. So each pauses for longer in a large job, and when the file system is slow to answer. */
static const uint64_t shortestPause = 20 * nanosPerMilli, longestPause = 5 * (uint64_t)nanosPerSecond;
static const uint64_t pausePerRank = nanosPerMilli / 4, pausePerRead = 20;

/* A switch is aborted after the first, so that it is not still open if the folder goes away much later. */
static const uint64_t longestSwitch = 180 * (uint64_t)nanosPerSecond, longestSilence = 600 * (uint64_t)nanosPerSecond;

enum { latestBytes = 64 };

static const char *folder;
static uint64_t mostRanks;
static const outcome *lastSeen;

static void pauseAfter(uint64_t began) {
  uint64_t nanos = shortestPause + pausePerRank * LOAD(mostRanks) + pausePerRead * (steadyTime() - began);
  if (nanos > longestPause) nanos = longestPause;
  nanosleep(&(struct timespec){nanos / nanosPerSecond, nanos % nanosPerSecond}, NULL);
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

static outcomeKind awaitOutcome(outcome *of) {
  for (uint64_t start = steadyTime();;) {
    uint64_t began = steadyTime();
    outcomeKind found = began - start < longestSwitch ? outcomeLook(of) : outcomeTryToAbort(of);
    if (found != outcomeUnknown) return found;
    pauseAfter(began);
  }
}

typedef enum { switchIsUnread, switchIsOver, switchWasLast } switchResult;

static switchResult takePart(uint16_t number) {
  outcome *own = malloc(sizeof *own);
  if (!own) return switchIsUnread;
  *own = (outcome){.switches = folder, .number = number};
  switchRequest request = {.outcome = own};
  hostRunInGo(goOfferSwitch, &request); /* if it fails midway, some ranks have not accepted */
  if (!request.isRead) {
    bool isAborted = outcomeLook(own) == outcomeAbort;
    free(own);
    return isAborted ? switchIsOver : switchIsUnread;
  }
  own->seenBefore = lastSeen;
  lastSeen = own;
  if (request.isDeclined) outcomeDecline(own);
  recorderHurry();
  return awaitOutcome(own) == outcomeCommit && request.isLast ? switchWasLast : switchIsOver;
}

static void *keepListening(void *unused) {
  char heard[latestBytes] = "", latest[latestBytes];
  unsigned long over = 0;
  for (uint64_t lastHeard = steadyTime(); steadyTime() - lastHeard < longestSilence;) {
    uint64_t began = steadyTime();
    bool isRead = readLatest(latest);
    bool isNews = isRead && strcmp(latest, heard) != 0;
    if (isNews) {
      strcpy(heard, latest);
      lastHeard = began;
      recorderListen(); /* so any change is also a roll call */
    }
    unsigned long number = strtoul(heard, NULL, 10);
    if (isRead && over < number && number <= UINT16_MAX) {
      switchResult result = takePart(number);
      if (result == switchWasLast) break;
      if (result == switchIsOver) over = number;
      began = steadyTime();
    }
    pauseAfter(began);
  }
  recorderRest();
  return unused;
}

void steeringListen(const char *switches, uint64_t ranks) {
  if (ranks > mostRanks) STORE(mostRanks, ranks);
  if (folder) return;
  folder = switches;
  pthread_t thread;
  if (hostStartThread(&thread, keepListening, NULL) == 0) pthread_detach(thread);
}
