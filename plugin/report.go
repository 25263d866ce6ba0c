package main

// #include "tuner/communicator.h"
import "C"

import (
	"fmt"

	"gotuner/internal/job/loader"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
)

var (
	// latestInit is what gotunerGetInitRecord gives.
	latestInit *record.Init

	libraries = map[C.callerKind]record.Library{C.callerNccl: record.NCCL, C.callerRccl: record.RCCL}
)

// report says how an init went: in texts for the log, and in a record for the preflight.
// It takes the policy if the init succeeded, and the error if not.
func report(request *C.initRequest, policy *loader.Policy, err error) {
	warnings := state.TakeWarnings()
	latestInit = loader.InitRecord(policy, warnings, err)

	var texts []string
	for _, warning := range warnings {
		texts = append(texts, warning.Text)
	}
	if texts != nil {
		request.warnings = cLines(texts...)
	}
	if err != nil {
		reportFailure(request, err)
	} else {
		reportSuccess(request, policy)
	}
}

func reportFailure(request *C.initRequest, err error) {
	request.failure = cLines(err.Error())
	if state.Settings.Read(settings.Confirm).Bool() {
		request.failedRecord = C.CString(loader.FailedRecord(err).String() + "\n")
	}
}

// reportBaseFailure takes back the success that report gave for the same request.
func reportBaseFailure(request *C.initRequest) {
	base := request.base
	cause := fmt.Errorf("the init of %s failed with NCCL's result %d", C.GoString(base.name), base.result)
	report(request, nil, loader.UnusableBaseTuner(cause))
}

func reportSuccess(request *C.initRequest, policy *loader.Policy) {
	caller := request.comm.caller
	shape := shapeOf(request.comm)
	request.summary = cLines(policy.Summary(shape))
	if request.comm.confirm {
		loaded := policy.LoadedRecord(shape, libraries[caller.kind])
		request.loadedRecord = C.CString(loaded.String() + "\n")
	}
}
