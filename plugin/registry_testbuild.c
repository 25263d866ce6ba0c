//go:build testbuild

/* Lets the test host look into the registry. */
#include "registry.h"

typedef void hostVisitor(void *context, size_t nodes, size_t ranks);

static void tellHost(communicator *comm, void *argument) {
  hostVisitor **visit = argument;
  (*visit)(comm, comm->identity.nodes, comm->identity.ranks);
}

size_t gotunerTestVisit(uint64_t id, hostVisitor *visit) { return registryVisit(id, tellHost, &visit); }
