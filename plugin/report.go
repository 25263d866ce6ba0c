package main

// #include "plugin.h"
import "C"

import (
	"gotuner/internal/job/loader"
	"gotuner/internal/job/record"
)

// latestInit is what gotunerGetInitRecord gives.
var latestInit *record.Init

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
		request.failure = cLines(err.Error())
	} else {
		request.summary = cLines(policy.Summary(shapeOf(request.comm)))
	}
}
