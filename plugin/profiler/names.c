#include "names.h"

#include <assert.h>
#include <string.h>

#include "layout.h"
#include "nccl_tuner_abi.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static const char *const collectives[] = {"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce"};
static const char *const algorithms[] = {"TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"};
static const char *const protocols[] = {"LL", "LL128", "SIMPLE"};

static const struct {
  const char *name;
  uint8_t bytes;
} dataTypes[] = {
    [traceUnknownType] = {"Unknown", 1}, /* what NCCL calls ncclUint8, at least up to 2.30 */
    [traceInt8] = {"ncclInt8", 1},
    [traceUint8] = {"ncclUint8", 1},
    [traceInt32] = {"ncclInt32", 4},
    [traceUint32] = {"ncclUint32", 4},
    [traceInt64] = {"ncclInt64", 8},
    [traceUint64] = {"ncclUint64", 8},
    [traceFloat16] = {"ncclFloat16", 2},
    [traceFloat32] = {"ncclFloat32", 4},
    [traceFloat64] = {"ncclFloat64", 8},
    [traceBfloat16] = {"ncclBfloat16", 2},
    [traceFloat8e4m3] = {"ncclFloat8e4m3", 1},
    [traceFloat8e5m2] = {"ncclFloat8e5m2", 1},
};

static_assert(LENGTH(collectives) == abiNumCollectives, "each collective needs the name that NCCL's events give it");
static_assert(LENGTH(algorithms) == abiNumAlgorithms, "each algorithm needs the name that NCCL's events give it");
static_assert(LENGTH(protocols) == abiNumProtocols, "each protocol needs the name that NCCL's events give it");
static_assert(LENGTH(dataTypes) == traceNumTypes, "each data type needs the name that NCCL's events give it");

/* Returns -1 for a name that is not among the names. */
static int indexOf(const char *name, const char *const *names, int count) {
  for (int i = 0; name && i < count; i++) {
    if (name[0] == names[i][0] && strcmp(name, names[i]) == 0) return i;
  }
  return -1;
}

int namesCollective(const char *name) { return indexOf(name, collectives, LENGTH(collectives)); }

uint8_t namesCell(const char *algorithm, const char *protocol) {
  int row = indexOf(algorithm, algorithms, LENGTH(algorithms));
  int column = indexOf(protocol, protocols, LENGTH(protocols));
  return row < 0 || column < 0 ? traceNone : row * abiNumProtocols + column;
}

/* Searches from the end, where the types that jobs use most are. */
int namesDataType(const char *name) {
  for (int type = traceNumTypes - 1; name && type > traceUnknownType; type--) {
    if (strcmp(name, dataTypes[type].name) == 0) return type;
  }
  return traceUnknownType;
}

uint64_t namesBytesOfType(int dataType) { return dataTypes[dataType].bytes; }
