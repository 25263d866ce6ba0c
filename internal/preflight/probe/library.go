package probe

// #cgo CFLAGS: -I${SRCDIR}/../../../nccl_headers
// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include "probe.h"
import "C"

import (
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"gotuner/config"
	"gotuner/internal/job/tunerlib"
	"gotuner/match"
)

var errNotNamed = errors.New(tunerlib.Key + " is not set")

// A library is our plugin, opened as NCCL would open it.
type library struct {
	handle unsafe.Pointer
	tuner  *C.abiTunerV5
	path   string
}

func cString(text string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(text), 0)[0])) }

// open returns the library that NCCL would load. Its tuner is nil if that library is not ours.
func open(name string) (*library, error) {
	candidates := tunerlib.NamesToTry(name)
	if candidates == nil {
		return nil, errors.New(tunerlib.Key + "=none turns tuners off")
	}
	var causes []string
	for _, candidate := range candidates {
		var path *C.char
		if handle := C.probeOpen(cString(candidate), &path); handle != nil {
			l := &library{handle: handle, path: C.GoString(path)}
			// Later versions start with the fields of v5.
			for _, symbol := range []string{"ncclTunerPlugin_v5", "ncclTunerPlugin_v6"} {
				if tuner := (*C.abiTunerV5)(C.dlsym(handle, cString(symbol))); tuner != nil && C.GoString(tuner.name) == "gotuner" {
					l.tuner = tuner
				}
			}
			return l, nil
		}
		causes = append(causes, C.GoString(path))
	}
	if name != "" {
		return nil, errors.New(strings.Join(causes, "; "))
	}
	return nil, errNotNamed
}

func (l *library) version() string { return C.GoString(C.probeVersion(l.handle)) }

func (l *library) setting(key string) string {
	return C.GoString(C.probeSetting(l.handle, cString(key)))
}

// A communicator is a context that init returned, with what init logged.
type communicator struct {
	tuner    *C.abiTunerV5
	context  unsafe.Pointer
	summary  string
	warnings []string
}

func (l *library) init(comm match.Comm) (c communicator, ok bool) {
	var context unsafe.Pointer
	result := C.probeInit(l.tuner, &context, C.size_t(comm.Nodes), C.size_t(comm.Ranks))
	c = communicator{tuner: l.tuner, context: context}
	for line := range strings.Lines(C.GoString(&C.probeLog[0])) {
		text := strings.TrimPrefix(strings.TrimSpace(line[1:]), "TUNER/gotuner: ")
		if line[:1] == strconv.Itoa(C.abiLogWarn) {
			c.warnings = append(c.warnings, text)
		} else {
			c.summary = text
		}
	}
	return c, result == C.abiSuccess
}

type costTable [config.NumAlgorithms * config.NumProtocols]float32

// ask lets the plugin edit costs, and returns the channels that it set.
func (c communicator) ask(call match.Call, costs *costTable) int32 {
	var regBuff C.int
	if call.RegBuff {
		regBuff = 1
	}
	return int32(C.probeAsk(c.tuner, c.context, C.int(call.Collective), C.size_t(call.Bytes), C.int(call.PipeOps), (*C.float)(&costs[0]), regBuff))
}

func (c communicator) askRepeatedly(times int) {
	C.probeAskRepeatedly(c.tuner, c.context, C.int(times))
}
func (c communicator) finalize() { C.probeFinalize(c.tuner, c.context) }
