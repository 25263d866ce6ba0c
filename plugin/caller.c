/* Init is not told who calls it, but the logger that it is given lies in that library. */
#define _GNU_SOURCE
#include "caller.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

/* RCCL's log levels changed with ROCm 7.2. Its RCCL is 2.27.7, and so is that of ROCm 7.1. */
enum { rcclOfRocm72 = 22707, hipOfRocm72 = 70200000 };

/* The type of ncclGetVersion and of hipRuntimeGetVersion. Both return 0 on success. */
typedef int versionGetter(int *version);

static int versionFrom(versionGetter *get) {
  int version = 0;
  if (!get || get(&version) != 0) return 0;
  return version;
}

/* Returns the loaded library or program that holds an address, or NULL. */
static struct link_map *objectAt(void *address) {
  Dl_info unused;
  struct link_map *object;
  if (!dladdr1(address, &unused, (void **)&object, RTLD_DL_LINKMAP)) return NULL;
  return object;
}

static bool isNamedRccl(const struct link_map *object) {
  static const char prefix[] = "librccl";
  return strncmp(basename(object->l_name), prefix, strlen(prefix)) == 0;
}

static bool rcclHasErrorLevel(int release, versionGetter *getHipVersion) {
  if (release == rcclOfRocm72) return versionFrom(getHipVersion) >= hipOfRocm72;
  return release > rcclOfRocm72;
}

static void describe(callerLibrary *caller, const struct link_map *object, void *handle) {
  /* dlsym also searches the object's dependencies, where it could find another copy of NCCL. */
  versionGetter *getRelease = dlsym(handle, "ncclGetVersion");
  if (!getRelease || objectAt(getRelease) != object) return;
  caller->release = versionFrom(getRelease);

  /* Whatever its file is called, RCCL depends on the HIP runtime, and NCCL does not. */
  versionGetter *getHipVersion = dlsym(handle, "hipRuntimeGetVersion");
  caller->kind = getHipVersion || isNamedRccl(object) ? callerRccl : callerNccl;
  if (caller->kind == callerRccl && rcclHasErrorLevel(caller->release, getHipVersion)) {
    caller->warnLevel = abiRcclLogWarn;
    caller->infoLevel = abiRcclLogInfo;
  }
}

callerLibrary callerIdentify(abiLogger logger) {
  callerLibrary caller = {.kind = callerUnknown, .logger = logger, .warnLevel = abiLogWarn, .infoLevel = abiLogInfo};
  struct link_map *object = objectAt(logger);
  if (!object) return caller;

  /* These flags load nothing, and leave the object's symbols as local as they were. The program's name is empty. */
  void *handle = dlopen(*object->l_name ? object->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
  if (handle) {
    describe(&caller, object, handle);
    dlclose(handle);
  }
  dlerror(); /* or the host would take our failed look-up for its own */
  return caller;
}
