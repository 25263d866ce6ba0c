/* libgotuner.so's settings, so that a job can log what its tuner really uses.
 *
 * The functions mirror NCCL's ncclParam family, and return an ncclResult_t as an int:
 *   0  success
 *   4  ncclInvalidArgument: a NULL argument, an unknown key or handle, a wrong type or width, or too small a buffer
 *   5  ncclInvalidUsage: the process forked after it loaded the library
 *
 * Strings and key tables belong to the calling thread, and last until it next calls the same function.
 * Private keys can always be read, but are listed and dumped only with NCCL_PARAM_DUMP_ALL=1.
 */
#ifndef GOTUNER_H
#define GOTUNER_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gotunerParam *gotunerParamHandle_t;

/* Looks a key up. On failure *handle is untouched. A handle never needs releasing. */
int gotunerParamBind(gotunerParamHandle_t *handle, const char *key);

/* Each reads a setting of exactly its type. A switch is no integer: read it with gotunerParamGet. */
int gotunerParamGetI8(gotunerParamHandle_t handle, int8_t *value);
int gotunerParamGetI16(gotunerParamHandle_t handle, int16_t *value);
int gotunerParamGetI32(gotunerParamHandle_t handle, int32_t *value);
int gotunerParamGetI64(gotunerParamHandle_t handle, int64_t *value);
int gotunerParamGetU8(gotunerParamHandle_t handle, uint8_t *value);
int gotunerParamGetU16(gotunerParamHandle_t handle, uint16_t *value);
int gotunerParamGetU32(gotunerParamHandle_t handle, uint32_t *value);
int gotunerParamGetU64(gotunerParamHandle_t handle, uint64_t *value);
int gotunerParamGetStr(gotunerParamHandle_t handle, const char **value);

/* Copies the value's bytes: one for a switch, and a string with its terminator. If they do not fit, *length is 0. */
int gotunerParamGet(gotunerParamHandle_t handle, void *buffer, int capacity, int *length);

/* Gives any setting's value as text; a switch is TRUE or FALSE. An unknown key gives NULL and 0. */
int gotunerParamGetParameter(const char *key, const char **value, int *length);

int gotunerParamGetAllParameterKeys(const char ***keys, int *count);

/* Prints each setting to stdout. */
void gotunerParamDumpAll(void);

/* Gives the library's version, as `gotuner version` prints it. */
int gotunerGetVersion(const char **version);

#ifdef __cplusplus
}
#endif

#endif
