/* Plays the script on a simulated GPU, whose clock costs no real time. */
#ifndef STANDIN_PLAYER_H
#define STANDIN_PLAYER_H

#include <stdbool.h>
#include <stdint.h>

/* All ranks draw the same numbers. A calm job's steps do not wander, and each has the mean of the random stalls.
 * Its calls keep their noise, as that costs time where they overlap. The GPU's clock runs at most `speed` times as
 * fast as the real one. */
void playerStart(uint64_t seed, bool isCalm, double speed);

/* Runs a stage's part of a step, and returns how long that took. */
double playerRunStep(int stage);

void playerIdle(double micros);

/* How much longer the calls so far took than under NCCL's choice, if they took longer. Slow calls that overlap cost the
 * job less than that. */
double playerLostMicros(void);

/* The time on the GPU's clock, in microseconds. */
double playerNow(void);

#endif
