package tunerlib

import "C"
import (
	"fmt"
	"strings"
	"unsafe"

	"gotuner/internal/job/cenv"
)

// HostedProfilerABIs are the versions of the profiler ABI that can run behind ours, the best first.
var HostedProfilerABIs = []int{5, 4}

// newestProfilerABI leaves room for versions that are still to come.
const newestProfilerABI = 16

// A Profiler is another one, which runs behind ours.
type Profiler struct {
	Struct unsafe.Pointer
	ABI    int
}

// ProfilerNamesToTry is NamesToTry for a value of ProfilerKey.
func ProfilerNamesToTry(value string) []string { return namesToTry(profilerPrefix, value) }

// NetNamesToTry returns the names of the network plugins, in which NCCL looks for a tuner or a profiler last.
func NetNamesToTry() (names []string) {
	list, _ := cenv.Lookup(netKey)
	for value := range strings.SplitSeq(list, ",") {
		names = append(names, namesToTry(netPrefix, value)...)
	}
	return names
}

// ChooseProfilerABI takes a test of what a library exports. It returns 0 if that is no profiler, and an error if it is
// one that cannot run behind ours.
func ChooseProfilerABI(path string, exports func(symbol string) bool) (abi int, err error) {
	for _, abi := range HostedProfilerABIs {
		if exports(profilerSymbol(abi)) {
			return abi, nil
		}
	}
	for abi := newestProfilerABI; abi > 0; abi-- {
		if exports(profilerSymbol(abi)) {
			return 0, fmt.Errorf("the profiler %s speaks version %d of NCCL's interface, and only 4 and 5 can run "+
				"behind gotuner", path, abi)
		}
	}
	return 0, nil
}

func profilerSymbol(abi int) string { return fmt.Sprint("ncclProfiler_v", abi) }

// FindProfiler loads the one that NCCL would for a value of ProfilerKey, which is Auto if that is not set. It returns
// nil if there is none, or only ours.
func FindProfiler(value string) (*Profiler, error) {
	if isNone(value) {
		return nil, nil
	}
	if IsAuto(value) {
		value = ""
	}
	library, err := Open(ProfilerNamesToTry(value))
	if err != nil {
		// NCCL has loaded its network plugin by now, if it has one.
		if library, _ = openLoaded(NetNamesToTry()); library == nil {
			if value == "" {
				err = nil
			}
			return nil, err
		}
	}

	abi, err := ChooseProfilerABI(library.Path, func(symbol string) bool { return library.Symbol(symbol) != nil })
	if abi == 0 {
		return nil, err
	}
	found := &Profiler{library.Symbol(profilerSymbol(abi)), abi}
	if name := *(**C.char)(found.Struct); C.GoString(name) == OurTunerName {
		return nil, nil
	}
	return found, nil
}
