/* The host's clocks. */
#ifndef HOSTCLOCK_H
#define HOSTCLOCK_H

#include <stdint.h>
#include <time.h>

enum { nanosPerMilli = 1000 * 1000, nanosPerSecond = 1000 * nanosPerMilli };

/* Returns the nanoseconds since 1970, up to a few milliseconds late. That clock never takes a system call. */
static inline uint64_t hostTime(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return (uint64_t)now.tv_sec * nanosPerSecond + now.tv_nsec;
}

/* Returns nanoseconds that only ever rise. */
static inline uint64_t steadyTime(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * nanosPerSecond + now.tv_nsec;
}

/* Returns the deadline of a timed wait that lasts so many nanoseconds. */
static inline struct timespec deadlineIn(uint64_t nanos) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  nanos += now.tv_nsec;
  return (struct timespec){now.tv_sec + nanos / nanosPerSecond, nanos % nanosPerSecond};
}

#endif
