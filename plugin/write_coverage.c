//go:build coverage

#include "plugin.h"

int goWriteCoverage(void *unused);

__attribute__((destructor)) static void writeCoverage(void) { hostRunInGo(goWriteCoverage, NULL); }
