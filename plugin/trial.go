package main

// #include <stdlib.h>
// #include "plugin.h"
import "C"

import (
	"errors"
	"unsafe"

	"gotuner/config"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

// Each line fails to compile if C and Go disagree, or if a class or a candidate does not fit in its byte or its bit.
var (
	_ [C.trialMaxClasses]bool        = [trial.MaxClasses]bool{}
	_ [C.trialBaselineCandidate]bool = [trial.BaselineCandidate]bool{}
	_ uint8                          = C.traceNone - max(trial.MaxClasses, trial.MaxCandidates)
	_ uint64                         = 1 << (trial.MaxCandidates - 1)
)

// trials holds the plan that the process began with, laid out for each shape.
var trials = map[match.Comm]*C.trial{}

// startTrial gives a communicator its part of a plan, or says why the rank cannot follow that.
func startTrial(comm *C.communicator, planned *loader.Trial) error {
	shape := shapeOf(comm)
	switch {
	case !bool(comm.identity.hasId):
		return loader.CannotFollowPlan("a trial needs NCCL 2.28 or later")
	case shape.Ranks == 1:
		return nil // NCCL never tunes it
	case comm.prof == nil:
		return loader.CannotFollowPlan("NCCL has not started gotuner as this communicator's profiler; " +
			"NCCL_PROFILER_PLUGIN must name the same library as NCCL_TUNER_PLUGIN")
	case comm.prof.trace == nil:
		return loader.CannotFollowPlan("cannot write a trace: " + C.GoString(comm.prof.failure))
	}
	if trials[shape] == nil {
		laidOut, err := layOutTrial(planned.Plan, planned.AlternativePolicy, shape)
		if err != nil {
			return err
		}
		trials[shape] = laidOut
	}
	comm.plan = trials[shape]
	return nil
}

func layOutTrial(planned *trial.Plan, alternative *loader.Policy, shape match.Comm) (*C.trial, error) {
	var memory lastingMemory
	var laidOut C.trial
	if alternative != nil {
		table, err := tableFor(alternative, shape)
		if err != nil {
			return nil, err
		}
		laidOut.alternative = table
	}
	var classes []C.trialClass
	for index, class := range planned.Classes {
		if class.Nodes == shape.Nodes && class.Ranks == shape.Ranks {
			classes = append(classes, layOutClass(&memory, index, class))
		}
	}
	laidOut.classes = keep(&memory, classes)
	laidOut.numClasses = C.int(len(classes))
	kept := keep(&memory, []C.trial{laidOut})
	if memory.isExhausted {
		return nil, errors.New("out of memory for the plan")
	}
	return kept, nil
}

func layOutClass(memory *lastingMemory, index int, class trial.Class) C.trialClass {
	var schedule []C.uint8_t
	for _, candidate := range class.Schedule {
		schedule = append(schedule, C.uint8_t(candidate))
	}
	var choices []C.trialChoice
	for _, choice := range class.Choices {
		cell := config.CellAt(choice.Cell)
		choices = append(choices, C.trialChoice{
			algorithm: C.uint8_t(cell.Algorithm),
			protocol:  C.uint8_t(cell.Protocol),
			channels:  C.uint8_t(choice.Channels),
		})
	}
	return C.trialClass{
		index:         C.uint8_t(index),
		calls:         layOutCalls(class.Calls),
		clock:         layOutCalls(class.Clock.Calls),
		offset:        C.uint64_t(class.Clock.Offset),
		then:          C.uint8_t(class.Then),
		samples:       C.uint8_t(class.Samples),
		callsPerBlock: C.uint64_t(class.Clock.CallsPerBlock),
		numBlocks:     C.uint64_t(len(schedule)),
		schedule:      keep(memory, schedule),
		choices:       keep(memory, choices),
	}
}

func layOutCalls(calls trial.Calls) C.trialCalls {
	return C.trialCalls{collective: C.int(calls.Collective), min: C.uint64_t(calls.Min), max: C.uint64_t(calls.Max)}
}

// A lastingMemory is C memory that is never freed. It remembers a failure, so that its user checks once.
type lastingMemory struct{ isExhausted bool }

// keep returns a lasting copy of values, or nil if there are none or there is no memory.
func keep[T any](memory *lastingMemory, values []T) *T {
	if len(values) == 0 {
		return nil
	}
	// Unlike cgo's malloc, calloc reports failure instead of ending the process.
	first := (*T)(C.calloc(C.size_t(len(values)), C.size_t(unsafe.Sizeof(values[0]))))
	if first == nil {
		memory.isExhausted = true
		return nil
	}
	copy(unsafe.Slice(first, len(values)), values)
	return first
}
