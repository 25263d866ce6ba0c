/* As much of NCCL as the stand-in job calls. Plugins see the events of the release that is played. */
#ifndef STANDIN_NCCL_H
#define STANDIN_NCCL_H

#include "job.h"

/* Loads the plugins that the environment names, if any, and starts the GPU. */
void ncclStart(int rank);

/* Ends the process if the tuner refuses the communicator. */
void ncclInit(communicator *comm, uint64_t commId);
void ncclDestroy(communicator *comm);

/* Launches a group of collectives, whose sizes do not ascend. The tuner is asked about each by itself. */
void ncclLaunch(communicator *comm, const jobCall *calls, int count);

/* Launches a group with a broadcast, in which the first rank also sends to the second. */
void ncclBroadcastAndSend(communicator *comm, const jobCall *call);

/* These two ask the tuner, and launch nothing. */
void ncclEstimate(communicator *comm, const jobCall *call);
void ncclProbe(communicator *comm, const jobCall *call);

/* Launches a "Send" or a "Recv", which takes the given time. */
void ncclTransfer(communicator *comm, const char *direction, double micros);

/* Collectives that are launched during a capture run only when they are replayed. */
void ncclCapture(bool capturing);
void ncclReplay(void);

/* Returns the share of a step's time that choices have added since this was last called. */
double ncclTakeAddedShare(void);

#endif
