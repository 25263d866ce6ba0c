package probe

// #cgo CFLAGS: -I${SRCDIR}/../../../nccl_headers
// #cgo LDFLAGS: -ldl
// #include "probe.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"gotuner/internal/job/record"
	"gotuner/internal/job/tunerlib"
	"gotuner/match"
)

var errNotNamed = errors.New(tunerlib.Key + " is not set")

// A library is a tuner plugin, opened as NCCL would open it.
type library struct {
	*tunerlib.Library
	tuner *C.abiTunerV5 // nil if the library is not ours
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
	opened, err := tunerlib.Open(names)
	switch {
	case err == nil:
		return &library{opened, findOurTuner(opened)}, nil
	case value == "":
		return nil, errNotNamed
	}
	return nil, err
}

func findOurTuner(opened *tunerlib.Library) *C.abiTunerV5 {
	// Newest first, as NCCL looks. Later versions start with the fields of v5.
	for abi := tunerlib.NewestABI; abi >= 5; abi-- {
		if name, _ := opened.TunerName(abi); name == tunerlib.OurTunerName {
			return (*C.abiTunerV5)(opened.Tuner(abi))
		}
	}
	return nil
}

func (l *library) version() string { return C.GoString(C.probeVersion(l.Handle)) }

func (l *library) setting(key string) string {
	return C.GoString(C.probeSetting(l.Handle, cString(key)))
}

// initRecord returns the record of the latest init.
func (l *library) initRecord() (*record.Init, error) {
	if l.Symbol("gotunerGetInitRecord") == nil {
		return nil, fmt.Errorf("the library (version %s) is older than this command, and cannot report on its rules; "+
			"install both from one build", l.version())
	}
	text := C.probeInitRecord(l.Handle)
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
