/* What all parts of the stand-in job speak of. */
#ifndef STANDIN_JOB_H
#define STANDIN_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tuner.h"

enum { numRanks = 4, commChannels = 16 };

/* NCCL's values. */
enum { broadcast = 0, allgather = 2, reducescatter = 3 };
enum { treeLL, treeLL128, treeSimple, ringLL, ringLL128, ringSimple };

/* Each rank is in one communicator of each role. The two kinds of pairs have the same shape. */
typedef enum { worldRole, tensorRole, dataRole, numRoles } commRole;

typedef struct {
  commRole role;
  int nodes, ranks;
  int rank; /* within the communicator */
  void *profilerContext;
  void *tunerContext;
  bool connected[abiNumAlgorithms];
  uint64_t sequence[abiNumCollectives]; /* how many of each have run */
} communicator;

/* What a call is for. That settles NCCL's own choice, and what another does to the step. */
typedef enum { activations, weights, gradients, incidental, numPurposes } callPurpose;

typedef struct {
  callPurpose purpose;
  int collective;
  size_t bytes; /* as a tuner is told them */
  bool fp8;     /* or else bfloat16 */
} jobCall;

typedef struct {
  int cell;
  int channels;
} callChoice;

/* A call that the tuner has been asked about. */
typedef struct {
  communicator *comm;
  jobCall call;
  callChoice choice;
  void *apiEvent;
} decidedCall;

#endif
