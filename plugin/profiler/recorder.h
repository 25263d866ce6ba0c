/* Takes what the hooks record to the process's files, on two threads of its own.
 *
 * The collector turns the hooks' notes into entries of the log, and asks the driver for the times. The writer alone
 * touches files. So a file system that stands still delays neither the job nor the reading of times. */
#ifndef RECORDER_H
#define RECORDER_H

#include "commtrace.h"
#include "tracefiles.h"

/* Starts the threads unless they run, and returns 0 or an errno. Calls take turns.
 * If the job is steered, only a process that leads or is named is timed, and its log is kept whole and written
 * promptly. */
int recorderStart(tracePaths paths, bool mayBeSteered);

/* Takes a trace that the caller has allocated, and whether the process leads now that it has joined. */
void recorderAdd(commTrace *trace, bool leads);

/* Has the state written soon, and not only within a second. */
void recorderHurry(void);

/* Has the states say that the process listens for switches. */
void recorderListen(void);

/* Says whether the process is timed from now on, whether or not it leads, and whether any of its job is. Has the state
 * written. */
void recorderSetTimed(bool isWanted, bool isJobTimed);

/* Offers a barrier to the trace that has a number. Returns false if it declines, or is gone. */
bool recorderOffer(uint64_t number, barrier *offered);

/* Records the end of a trace that gets no more events, and frees it. The last one waits a moment for the writer, as a
 * process may then end without running its exit handlers. */
void recorderRemove(commTrace *trace);

#endif
