//go:build testbuild

package main

// #include <stdlib.h>
// #include <string.h>
// #include "plugin.h"
import "C"

import (
	"runtime"
	"runtime/debug"
	"unsafe"

	"gotuner/internal/job/cenv"
)

// Planted faults prove that the recovery and the memory checkers catch what they should.
func init() {
	plantedFault = func(request *C.initRequest) {
		switch fault, _ := cenv.Lookup("PLANTED_FAULT"); fault {
		case "panic":
			panic("planted")
		case "nil":
			var missing *C.tuner
			request.tuner.numRules = missing.numRules
		case "leak":
			// A stale pointer on a stack can hide one block from a leak checker, but not all of these.
			for range 100 {
				C.calloc(1, 100)
			}
		case "c-overrun":
			C.memset(unsafe.Pointer(request.tuner), 0, C.sizeof_tuner+1)
		case "go-overrun":
			*(*byte)(unsafe.Add(unsafe.Pointer(request.tuner), C.sizeof_tuner)) = 1
		}
	}
}

//export gotunerTestRuntime
func gotunerTestRuntime(gcPercent, procs *C.int) {
	*gcPercent, *procs = C.int(debug.SetGCPercent(-1)), C.int(runtime.GOMAXPROCS(0))
}
