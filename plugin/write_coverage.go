//go:build coverage

package main

// #include "nccl_tuner_abi.h"
import "C"

import (
	"os"
	"runtime/coverage"
	"unsafe"
)

// A Go program writes its coverage when main returns, which a library's never does.
//
//export goWriteCoverage
func goWriteCoverage(unsafe.Pointer) C.int {
	dir := os.Getenv("GOCOVERDIR")
	if err := coverage.WriteMetaDir(dir); err != nil {
		return C.abiSystemError
	}
	if err := coverage.WriteCountersDir(dir); err != nil {
		return C.abiSystemError
	}
	return C.abiSuccess
}
