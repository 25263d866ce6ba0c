/* A trial.Plan in C memory, as far as it concerns communicators of one shape. plan.go fills these structs in, and
 * package trial says what they mean. */
#ifndef PLAN_H
#define PLAN_H

#include "costtable.h"

enum { planMaxClasses = 64, planStandingCandidate = 0, planRivalClass = 0, planPilot = 0x80 };

typedef struct {
  int collective;
  uint64_t min, max;
} planCalls;

typedef struct {
  planCalls calls;
  uint64_t offset;
  double callsPerStep; /* 0 if the communicator has no clock */
} planClock;

typedef struct {
  const uint8_t *candidates; /* one for each step */
  uint64_t steps;
} planSchedule;

typedef struct {
  uint8_t algorithm, protocol, channels;
} planChoice;

typedef struct {
  uint8_t index; /* among all the plan's classes */
  uint8_t samples;
  uint16_t pilotSkips;
  planCalls calls;
  planSchedule schedule;
  const planChoice *choices; /* candidates 1 and up */
} planClass;

typedef struct {
  const costtable *standing; /* NULL for the rules that the rank started under */
  const costtable *rival;    /* or NULL */
  planSchedule rivalSchedule;
  const planClass *classes;
  int numClasses;
  uint64_t steps;        /* of its longest schedule */
  bool guardsBroadcasts; /* the standing rules could crash grouped broadcasts, and must leave those alone */
} switchPlan;

#endif
