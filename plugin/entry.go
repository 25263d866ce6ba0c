// Command plugin is libgotuner.so. Build it with make, which supplies the link flags that keep its host safe.
//
// NCCL's calls arrive in abi.c, and go on to the C of three packages: tuner answers them, profiler times them, and
// switching changes a running job's rules. Only an init, a switch and a query enter Go, and they do so here.
package main

// #cgo CFLAGS: -I${SRCDIR}/../nccl_headers -I${SRCDIR}/../costtable -I${SRCDIR}/../internal/job/stats
// #cgo CFLAGS: -I${SRCDIR}/../internal/job/trace
// #cgo LDFLAGS: -Wl,--wrap=sigaction -ldl
// #include "host.h"
// #include "profiler/baseprofiler.h"
// #include "profiler/profiler.h"
// #include "query.h"
// #include "switching/listener.h"
// #include "tuner/communicator.h"
import "C"

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"unsafe"

	_ "gotuner/plugin/profiler"
	_ "gotuner/plugin/switching"
	_ "gotuner/plugin/tuner"
)

// Go's collector is off between entries, so that an idle runtime never wakes.
const (
	collectorOff = -1

	// initGCPercent lets the heap triple between collections. Reading a large file makes much garbage, so the
	// collector has to run during an init, but less often than by default.
	initGCPercent = 200

	// maxGarbageBytes is how much the entries may allocate before one of them collects. It keeps the library
	// within the 10 MB that TestResidentMemory allows, and spares most entries a collection.
	maxGarbageBytes = 3 << 20
)

var (
	memory                    runtime.MemStats
	allocatedAtLastCollection uint64

	// plantedFault is set only in the test build.
	plantedFault func(*C.communicator)
)

func init() {
	C.hostRestoreFileLimit()
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(collectorOff)
}

func main() {}

//export goInit
func goInit(argument unsafe.Pointer) (result C.int) {
	request := (*C.initRequest)(argument)
	defer leave(func(cause any) {
		err := fmt.Errorf("internal error: %v", cause)
		report(request, nil, err)
		result = C.abiInternalError
	})

	debug.SetGCPercent(initGCPercent)
	if plantedFault != nil {
		plantedFault(request.comm)
	}
	policy, err := start(request)
	report(request, policy, err)
	if err != nil {
		return C.abiInvalidUsage
	}
	handOverBase(request, policy.BaseTuner)
	return C.abiSuccess
}

//export goBaseTunerFailed
func goBaseTunerFailed(argument unsafe.Pointer) (result C.int) {
	defer leave(func(any) { result = C.abiInternalError })
	reportBaseFailure((*C.initRequest)(argument))
	return C.abiInvalidUsage
}

//export goProfilerInit
func goProfilerInit(argument unsafe.Pointer) (result C.int) {
	defer leave(func(any) { result = C.abiInternalError })
	debug.SetGCPercent(initGCPercent)
	startTracing((*C.profilerRequest)(argument))
	return C.abiSuccess
}

//export goFindBaseProfiler
func goFindBaseProfiler(argument unsafe.Pointer) (result C.int) {
	defer leave(func(any) { result = C.abiInternalError })
	handOverBaseProfiler((*C.baseProfilerRequest)(argument))
	return C.abiSuccess
}

//export goOfferSwitch
func goOfferSwitch(argument unsafe.Pointer) (result C.int) {
	defer leave(func(any) { result = C.abiInternalError })
	debug.SetGCPercent(initGCPercent)
	offerSwitch((*C.switchRequest)(argument))
	return C.abiSuccess
}

//export goQuery
func goQuery(argument unsafe.Pointer) (result C.int) {
	defer leave(func(any) { result = C.abiInternalError })
	if !answer((*C.queryRequest)(argument)) {
		return C.abiInvalidArgument
	}
	return C.abiSuccess
}

// leave is deferred by every entry. It keeps a panic from aborting the host, and returns garbage to the system.
func leave(onPanic func(cause any)) {
	if cause := recover(); cause != nil {
		onPanic(cause)
	}
	debug.SetGCPercent(collectorOff)
	runtime.ReadMemStats(&memory)
	if memory.TotalAlloc-allocatedAtLastCollection > maxGarbageBytes {
		allocatedAtLastCollection = memory.TotalAlloc
		debug.FreeOSMemory()
	}
}
