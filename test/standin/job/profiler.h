/* Tells a profiler plugin of events as NCCL does. With no plugin, or for a masked event, the handle is NULL. */
#ifndef STANDIN_PROFILER_H
#define STANDIN_PROFILER_H

#include "job.h"

void profilerLoad(const char *path);
void profilerInit(communicator *comm, uint64_t commId, abiLogger logger);
void profilerFinalize(const communicator *comm);

/* The caller stops these events. */
void *profilerStartGroup(const communicator *comm);
void *profilerStartCollective(const decidedCall *decided);
void *profilerStartTransfer(const communicator *comm, void *apiEvent);
void *profilerStartLaunch(const communicator *comm, void *group, void *stream);
void profilerStop(void *event);

/* These events have stopped when the function returns, and are still the parents of later ones. */
void *profilerReportCall(const communicator *comm, void *group, const jobCall *call, bool captured);
void *profilerReportTransferCall(const communicator *comm, void *group, const char *direction);

void *profilerStartChannel(const communicator *comm, void *parent, int channel, uint64_t gpuNanos);
void profilerEndChannel(void *event, uint64_t gpuNanos);

#endif
