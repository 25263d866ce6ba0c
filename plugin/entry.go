// Command plugin is libgotuner.so. Build it with make, which supplies the link flags that keep its host safe.
package main

// #cgo CFLAGS: -I${SRCDIR}/../nccl_headers -I${SRCDIR}/../costtable -I${SRCDIR}/../internal/job/stats
// #cgo LDFLAGS: -Wl,--wrap=sigaction
// #include <stdlib.h>
// #include "plugin.h"
import "C"

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"unsafe"

	"gotuner/internal/job/text/safetext"
)

// Go's collector is off between entries, so that an idle runtime never wakes.
// Instead, an entry collects when it leaves this much garbage behind.
const maxGarbageBytes = 3 << 20

var (
	memory      runtime.MemStats
	allocatedAt uint64 // the total allocated, at the last collection
)

func init() {
	C.hostRestoreFileLimit()
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
}

func main() {}

//export goInit
func goInit(argument unsafe.Pointer) (result C.int) {
	request := (*C.initRequest)(argument)
	defer leave(&result, &request.failure)

	// A large file makes much garbage, so the collector runs while it is read.
	debug.SetGCPercent(200)
	summary, err := start(request)
	if warnings := state.TakeWarnings(); warnings != nil {
		request.warnings = cLines(warnings...)
	}
	if err != nil {
		request.failure = cLines(err.Error())
		return C.abiInvalidUsage
	}
	request.summary = cLines(summary)
	return C.abiSuccess
}

//export goQuery
func goQuery(argument unsafe.Pointer) (result C.int) {
	defer leave(&result, nil)
	if !answer((*C.settingsQuery)(argument)) {
		return C.abiInvalidArgument
	}
	return C.abiSuccess
}

// leave ends every entry. It keeps a panic from aborting the host, and returns garbage to the system.
func leave(result *C.int, failure **C.char) {
	if cause := recover(); cause != nil {
		*result = C.abiInternalError
		if failure != nil {
			*failure = cLines(fmt.Sprint("internal error: ", cause))
		}
	}
	debug.SetGCPercent(-1)
	if runtime.ReadMemStats(&memory); memory.TotalAlloc-allocatedAt > maxGarbageBytes {
		allocatedAt = memory.TotalAlloc
		debug.FreeOSMemory()
	}
}

func cLines(lines ...string) *C.char {
	for i, line := range lines {
		lines[i] = safetext.Printable(line)
	}
	return C.CString(strings.Join(lines, "\n"))
}
