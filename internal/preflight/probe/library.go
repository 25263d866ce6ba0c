package probe

// #cgo CFLAGS: -I${SRCDIR}/../../../nccl_headers
// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include "probe.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"gotuner/internal/job/record"
	"gotuner/internal/job/tunerlib"
	"gotuner/match"
)

var errNotNamed = errors.New(tunerlib.Key + " is not set")

// A library is a tuner plugin, opened as NCCL would open it.
type library struct {
	handle unsafe.Pointer
	tuner  *C.abiTunerV5 // nil if the library is not ours
	path   string
}

// cString returns a C string in Go's memory, which needs no freeing.
func cString(text string) *C.char {
	terminated := append([]byte(text), 0)
	return (*C.char)(unsafe.Pointer(&terminated[0]))
}

// open returns the library that NCCL would load for a value of tunerlib.Key.
func open(value string) (*library, error) {
	names := tunerlib.NamesToTry(value)
	if names == nil {
		return nil, errors.New(tunerlib.Key + "=none turns tuners off")
	}
	var causes []string
	for _, name := range names {
		var pathOrCause *C.char
		handle := C.probeOpen(cString(name), &pathOrCause)
		if handle != nil {
			path := C.GoString(pathOrCause)
			return &library{handle: handle, path: path, tuner: findOurTuner(handle)}, nil
		}
		causes = append(causes, C.GoString(pathOrCause))
	}
	if value == "" {
		return nil, errNotNamed
	}
	return nil, errors.New(strings.Join(causes, "; "))
}

func findOurTuner(handle unsafe.Pointer) *C.abiTunerV5 {
	// Newest first, as NCCL looks. v6 and v7 start with the fields of v5.
	for _, symbol := range []string{"ncclTunerPlugin_v7", "ncclTunerPlugin_v6", "ncclTunerPlugin_v5"} {
		tuner := (*C.abiTunerV5)(C.dlsym(handle, cString(symbol)))
		if tuner != nil && C.GoString(tuner.name) == "gotuner" {
			return tuner
		}
	}
	return nil
}

func (l *library) version() string { return C.GoString(C.probeVersion(l.handle)) }

func (l *library) setting(key string) string {
	return C.GoString(C.probeSetting(l.handle, cString(key)))
}

// initRecord returns the record of the latest init.
func (l *library) initRecord() (*record.Init, error) {
	if C.dlsym(l.handle, cString("gotunerGetInitRecord")) == nil {
		return nil, fmt.Errorf("the library (version %s) is older than this command, and cannot report on its rules; "+
			"install both from one build", l.version())
	}
	text := C.probeInitRecord(l.handle)
	if text == nil {
		return nil, errors.New("the library gave no record of its init; the process may be out of memory or threads")
	}
	return record.ParseInit(C.GoString(text))
}

// A communicator is a context that init returned.
type communicator struct {
	tuner   *C.abiTunerV5
	context unsafe.Pointer
}

func (l *library) init(shape match.Comm) (c communicator, ok bool) {
	var context unsafe.Pointer
	result := C.probeInit(l.tuner, &context, C.size_t(shape.Nodes), C.size_t(shape.Ranks))
	return communicator{tuner: l.tuner, context: context}, result == C.abiSuccess
}

func (c communicator) finalize() { C.probeFinalize(c.tuner, c.context) }

type costTable [C.abiNumCells]float32

// ask lets the plugin edit costs, and returns the channels that it set.
func (c communicator) ask(call match.Call, costs *costTable) int32 {
	var regBuff C.int
	if call.RegBuff {
		regBuff = 1
	}
	channels := C.probeAsk(c.tuner, c.context, C.int(call.Collective), C.size_t(call.Bytes), C.int(call.PipeOps),
		(*C.float)(&costs[0]), regBuff)
	return int32(channels)
}

func (c communicator) askRepeatedly(times int) {
	C.probeAskRepeatedly(c.tuner, c.context, C.int(times))
}
