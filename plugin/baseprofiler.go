package main

// #include "profiler/baseprofiler.h"
import "C"
import (
	"fmt"
	"sync"

	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
)

var (
	baseProfiler = sync.OnceValues(func() (*tunerlib.Profiler, error) {
		return tunerlib.FindProfiler(state.Settings.Read(settings.BaseProfiler).Text)
	})
	hasWarnedOfBaseProfiler bool
)

func handOverBaseProfiler(request *C.baseProfilerRequest) {
	base, err := baseProfiler()
	if base != nil {
		request.profiler, request.abi = base.Struct, C.int(base.ABI)
	}
	if err != nil && !hasWarnedOfBaseProfiler {
		hasWarnedOfBaseProfiler = true
		request.warning = cLines(
			fmt.Sprintf("%s: %v; the job goes on without that profiler", settings.BaseProfiler.Key, err),
		)
	}
}
