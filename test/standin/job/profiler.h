/* Tells a profiler plugin of events as NCCL does. With no plugin, or for a masked event, the handle is NULL. */
#ifndef STANDIN_PROFILER_H
#define STANDIN_PROFILER_H

#include "job.h"

/* Returns the release that is played, from STANDIN_RELEASE. It settles which events there are:
 *
 *   - From 2.29, a broadcast has no launch event and no Coll event, unless NCCL_ALLGATHERV_ENABLE is 0.
 *   - On the new enqueue path, calls and groups have no events. NCCL_ENQUEUE_REARCH_ENABLE chooses that path, and it is
 *     taken to be the default from 2.33. */
int profilerPlayedRelease(void);
bool profilerReportsLaunchOf(int collective);

/* Returns a number that differs between the launches of one tuning, and not between two runs of a test. */
uint64_t profilerSeedOfLaunch(void);

/* Does what an operator can do through NCCL's RAS client. */
void profilerStopAllEvents(void);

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
