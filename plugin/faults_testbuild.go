//go:build testbuild

package main

// #include <stdlib.h>
// #include <string.h>
// #include "tuner/communicator.h"
import "C"

import (
	"runtime"
	"runtime/debug"
	"unsafe"

	"gotuner/internal/job/cenv"
)

// Planted faults prove that the recovery and the memory checkers catch what they should.
func init() {
	plantedFault = func(comm *C.communicator) {
		fault, _ := cenv.Lookup("PLANTED_FAULT")
		switch fault {
		case "panic":
			panic("planted")
		case "nil":
			var missing *C.communicator
			comm.numRules = missing.numRules
		case "leak":
			// A stale pointer on a stack can hide one block from a leak checker, but not all of these.
			for range 100 {
				C.calloc(1, 100)
			}
		case "c-overrun":
			C.memset(unsafe.Pointer(comm), 0, C.sizeof_communicator+1)
		case "go-overrun":
			*(*byte)(unsafe.Add(unsafe.Pointer(comm), C.sizeof_communicator)) = 1
		}
	}
}

//export gotunerTestRuntime
func gotunerTestRuntime(gcPercent, procs *C.int) {
	*gcPercent = C.int(debug.SetGCPercent(collectorOff))
	*procs = C.int(runtime.GOMAXPROCS(0))
}
