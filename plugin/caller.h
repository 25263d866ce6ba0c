/* The library that called init. A process can hold several copies of NCCL, so each communicator has its own. */
#ifndef CALLER_H
#define CALLER_H

#include "nccl_tuner_abi.h"

typedef enum { callerUnknown, callerNccl, callerRccl } callerKind;

typedef struct {
  callerKind kind;
  int release;      /* as ncclGetVersion gives it, such as 23007 for 2.30.7; 0 if unknown */
  abiLogger logger; /* may be NULL */
  int warnLevel, infoLevel;
} callerLibrary;

/* Describes the library that holds a logger. One that does not reveal itself gets NCCL's log levels. */
callerLibrary callerIdentify(abiLogger logger);

#endif
