/* Values that one thread writes and others read, where the order does not matter, and the time that they all go by. */
#ifndef SHARED_H
#define SHARED_H

#include <stdint.h>
#include <time.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

/* RAISE is for a counter that one thread at a time writes, and ADD for any other. ADD returns the sum. */
#define RAISE(counter, amount) STORE(counter, LOAD(counter) + (amount))
#define ADD(counter, amount) __atomic_add_fetch(&(counter), amount, __ATOMIC_RELAXED)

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

#endif
