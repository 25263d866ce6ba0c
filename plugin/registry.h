/* The process's live communicators, for code that knows a commId but not the tuner's context.
 *
 * A communicator is here from the end of a successful init to the start of its finalize. Any thread may call these
 * functions, and so may a forked child. They take a lock, so they do not belong on the path of a collective. */
#ifndef REGISTRY_H
#define REGISTRY_H

#include "communicator.h"

void registryAdd(communicator *comm);
void registryRemove(communicator *comm);

/* Must neither fork nor use the registry, which is locked while it runs. */
typedef void registryVisitor(communicator *comm, void *argument);

/* Visits each communicator that has the id, the oldest first, and returns how many there were.
 *
 * There is one for each rank that this process holds. One that began under ABI v3 or v4 has no id, and is never found.
 * None can be finalized during the visit; a pointer that is kept longer is valid only until its finalize. */
size_t registryVisit(uint64_t id, registryVisitor *visit, void *argument);

#endif
