package main

// #include <stdlib.h>
// #include "layout.h"
// #include "switching/plan.h"
import "C"

import (
	"errors"
	"unsafe"

	"gotuner/config"
	"gotuner/internal/job/channels"
	"gotuner/internal/job/trial"
)

// Each line fails to compile if C and Go disagree, or if a class or a candidate does not fit in its byte or its bit.
var (
	_ [C.planMaxClasses]bool        = [trial.MaxClasses]bool{}
	_ [C.planStandingCandidate]bool = [trial.StandingCandidate]bool{}
	_ [C.planPilot]bool             = [trial.Pilot]bool{}
	_ [C.planRivalClass]bool        = [trial.RivalClass]bool{}
	_ uint8                         = C.traceNone - max(trial.MaxClasses, trial.MaxCandidates)
	_ uint64                        = 1 << (trial.MaxCandidates - 1)
)

// switchedFiles are the rules that switches have brought, by their text. Many switches bring the same.
var switchedFiles = map[string]*config.File{}

// layOutRules returns nil for no text.
func layOutRules(text string, comm steeredComm) (*C.costtable, error) {
	if text == "" {
		return nil, nil
	}
	if switchedFiles[text] == nil {
		file, err := config.Parse("the rules of a switch", []byte(text))
		if err != nil {
			return nil, err
		}
		switchedFiles[text] = file
	}
	return tableFor(switchedFiles[text], trial.Fallback, comm.shape)
}

func layOutPlan(planned *trial.Plan, comm steeredComm) (*C.switchPlan, error) {
	var memory lastingMemory
	laidOut := C.switchPlan{steps: C.uint64_t(planned.Steps())}
	var err error
	if laidOut.standing, err = layOutRules(planned.Standing, comm); err != nil {
		return nil, err
	}
	if laidOut.standing != nil {
		laidOut.guardsBroadcasts = C.bool(channels.NeedsGuard(switchedFiles[planned.Standing], comm.release))
	}
	if rival := planned.Rival; rival != nil {
		if laidOut.rival, err = layOutRules(rival.Rules, comm); err != nil {
			return nil, err
		}
		laidOut.rivalSchedule = layOutSchedule(&memory, rival.Schedule)
	}

	var classes []C.planClass
	for index, class := range planned.Classes {
		if class.Nodes == comm.shape.Nodes && class.Ranks == comm.shape.Ranks {
			classes = append(classes, layOutClass(&memory, index, class))
		}
	}
	laidOut.classes, laidOut.numClasses = keep(&memory, classes), C.int(len(classes))

	kept := keep(&memory, []C.switchPlan{laidOut})
	if memory.isExhausted {
		return nil, errors.New("out of memory for the plan")
	}
	return kept, nil
}

func layOutSchedule(memory *lastingMemory, schedule trial.Schedule) C.planSchedule {
	return C.planSchedule{candidates: (*C.uint8_t)(keep(memory, schedule)), steps: C.uint64_t(len(schedule))}
}

func layOutClass(memory *lastingMemory, index int, class trial.Class) C.planClass {
	var choices []C.planChoice
	for _, choice := range class.Choices {
		cell := config.CellAt(choice.Cell)
		choices = append(choices, C.planChoice{
			algorithm: C.uint8_t(cell.Algorithm),
			protocol:  C.uint8_t(cell.Protocol),
			channels:  C.uint8_t(choice.Channels),
		})
	}
	return C.planClass{
		index:      C.uint8_t(index),
		samples:    C.uint8_t(class.Samples),
		pilotSkips: C.uint16_t(class.PilotSkips),
		calls:      layOutCalls(class.Calls),
		schedule:   layOutSchedule(memory, class.Schedule),
		choices:    keep(memory, choices),
	}
}

func layOutClock(clock *trial.Clock) C.planClock {
	return C.planClock{
		calls: layOutCalls(clock.Calls), offset: C.uint64_t(clock.Offset), callsPerStep: C.double(clock.CallsPerStep),
	}
}

func layOutCalls(calls trial.Calls) C.planCalls {
	return C.planCalls{collective: C.int(calls.Collective), min: C.uint64_t(calls.Min), max: C.uint64_t(calls.Max)}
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
