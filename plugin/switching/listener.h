/* The thread that listens for the switches which a controller proposes to a running job. A process has at most one.
 *
 * It offers each switch to the gates of the process's communicators, has the recorder write which of them accepted, and
 * stays with the switch until it knows the outcome. It also ends the timing once the controller is long silent. */
#ifndef LISTENER_H
#define LISTENER_H

#include "outcome.h"

/* Go reads a switch, and offers its barriers to the process's communicators. */
typedef struct {
  outcome *outcome;
  bool isRead;  /* or else it has not arrived whole, and the rest is unset */
  bool isNamed; /* or else it is for another job */
  bool isTimed, isJobTimed, hasBarriers, isDeclined;
} switchRequest;

int goOfferSwitch(void *request);

/* Starts the thread unless it has been started, and tells it the size of another communicator. Calls take turns.
 * The path lasts as long as the process. A process that cannot listen never accepts, which is safe. */
void listenerStart(const char *switches, uint64_t ranks, unsigned patienceSeconds);

#endif
