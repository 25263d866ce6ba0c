//go:build coverage

#include "host.h"

int goWriteCoverage(void *unused);

__attribute__((destructor)) static void writeCoverage(void) { hostRunInGo(goWriteCoverage, NULL); }
