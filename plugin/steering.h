/* The thread that listens for the switches which a command proposes to a running job. A process has at most one.
 *
 * It offers each switch to the gates of the process's communicators, has the recorder write which of them accepted, and
 * stays with the switch until it knows the outcome. It ends after the last switch, or once the command has long been
 * silent, and then ends the recording too. */
#ifndef STEERING_H
#define STEERING_H

#include <stdint.h>

/* Starts the thread unless it has been started, and tells it the size of another communicator. Calls take turns.
 * The path lasts as long as the process. A process that cannot listen never accepts, which is safe. */
void steeringListen(const char *switches, uint64_t ranks);

#endif
