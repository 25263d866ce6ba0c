/* NCCL's part in a scripted job: it asks the tuner, and tells the profiler. */
#ifndef STANDIN_LIBRARY_H
#define STANDIN_LIBRARY_H

#include "job.h"
#include "script.h"

/* Loads the plugins that the environment names, and joins the script's communicators. */
void libraryStart(int process, uint64_t launchId);

/* Begins a call, and returns how it is to run. */
callChoice libraryDecide(const instruction *call);

/* Ends that call, whose kernel runs between two times on the GPU's clock. */
void libraryLaunch(const instruction *call, double startMicros, double endMicros);

#endif
