/* Our declarations of NCCL's tuner ABI, versions 3 to 7. Only layouts and values are NCCL's. */
#ifndef NCCL_TUNER_ABI_H
#define NCCL_TUNER_ABI_H

#include <stddef.h>
#include <stdint.h>

/* From ncclResult_t. */
enum { abiSuccess = 0, abiSystemError = 2, abiInternalError = 3, abiInvalidArgument = 4, abiInvalidUsage = 5 };
enum { abiInProgress = 7 }; /* NCCL takes it for success */

/* From ncclDebugLogLevel. */
enum { abiLogWarn = 2, abiLogInfo = 3 };

/* The same in RCCL from ROCm 7.2, which inserts a level for errors below them. */
enum { abiRcclLogWarn = 3, abiRcclLogInfo = 4 };

/* The collectives that reach a tuner, and the rows and columns of the cost table since NCCL 2.23. */
enum { abiNumCollectives = 5, abiNumAlgorithms = 7, abiNumProtocols = 3 };
enum { abiNumCells = abiNumAlgorithms * abiNumProtocols };

/* From ncclFunc_t, and the row of Ring. */
enum { abiBroadcast, abiReduce, abiAllGather, abiReduceScatter, abiAllReduce };
enum { abiRing = 1 };

/* From ncclDebugLogSubSys. */
#define ABI_SUBSYSTEM_INIT 0x1ul
#define ABI_SUBSYSTEM_TUNING 0x40ul
#define ABI_SUBSYSTEM_ALL (~0ul)

typedef void (*abiLogger)(int level, unsigned long subsystems, const char *file, int line, const char *format, ...);

/* What init is told from v5 about the communicator's NVLink domains. */
typedef struct {
  int count, fewestRanks, mostRanks;
} abiDomains;

/* The constants of NCCL's model, which init may edit from v5, are doubles. A latency for each cell comes first, and one
 * more for each of three kinds of link. Tables of bandwidths follow, each by GPU generation and then by scale. */
enum { abiNumLatencies = 4 * abiNumCells, abiNumBandwidthTables = 5, abiNumScales = 3 };
enum { abiGenerationsV5 = 4, abiGenerationsV7 = 5 };
#define abiConstantsLength(generations) (abiNumLatencies + abiNumBandwidthTables * (generations) * abiNumScales)

typedef int abiInitV3(size_t ranks, size_t nodes, abiLogger logger, void **context);
typedef int abiInitV5(void **context, uint64_t commId, size_t ranks, size_t nodes, abiLogger logger, void *domains,
                      void *constants);

/* NCCL declares costs as float**, but passes a flat array indexed by algorithm * protocols + protocol. */
typedef int abiGetCollInfoV3(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                             int protocols, int *channels);
typedef int abiGetCollInfoV4(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                             int protocols, int regBuff, int *channels);

typedef int abiFinalize(void *context);
typedef int abiGetChunkSize(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels,
                            size_t *chunkBytes);

typedef struct {
  const char *name;
  abiInitV3 *init;
  abiGetCollInfoV3 *getCollInfo;
  abiFinalize *finalize;
} abiTunerV3;

typedef struct {
  const char *name;
  abiInitV3 *init;
  abiGetCollInfoV4 *getCollInfo;
  abiFinalize *finalize;
} abiTunerV4;

typedef struct {
  const char *name;
  abiInitV5 *init;
  abiGetCollInfoV4 *getCollInfo;
  abiFinalize *finalize;
} abiTunerV5;

typedef struct {
  const char *name;
  abiInitV5 *init;
  abiGetCollInfoV4 *getCollInfo;
  abiFinalize *finalize;
  abiGetChunkSize *getChunkSize; /* may be NULL */
} abiTunerV6;

/* v7 differs from v6 only in the layout of init's constants, which have a fifth GPU generation. */
typedef abiTunerV6 abiTunerV7;

#endif
