package main

// #include "plugin.h"
// #include "recorder.h"
// #include "steering.h"
import "C"

import (
	"path/filepath"

	"gotuner/internal/job/loader"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

var _ uint16 = trial.MaxSwitches

func listenForSwitches(planned *loader.Trial, ranks int) {
	C.steeringListen(lastingCString(filepath.Join(planned.Dir, trial.SwitchesFolder)), C.uint64_t(ranks))
}

// offerSwitch gives each communicator that a switch names its barrier.
func offerSwitch(request *C.switchRequest) {
	planned, _ := state.Trial() // the process has read it
	proposed, alternative, err := planned.ReadSwitch(int(request.outcome.number))
	if err != nil {
		return
	}
	request.isRead, request.isLast = true, C.bool(proposed.IsLast)
	seats := leadership.Seats()
	if timed := proposed.Plan.Timed; len(timed) > 0 && trace.MayBe(timed, seats) {
		C.recorderLead()
	}

	plans := map[match.Comm]*C.trial{}
	offer := func(named trial.Barrier) (isAccepted bool) {
		if named.Comm >= uint64(len(seats)) {
			return false
		}
		shape := match.Comm{Nodes: seats[named.Comm].Nodes, Ranks: seats[named.Comm].Ranks}
		if plans[shape] == nil {
			if plans[shape], err = layOutTrial(&proposed.Plan, alternative, shape); err != nil {
				return false
			}
		}
		barrier := C.barrier{at: C.uint64_t(named.At), plan: plans[shape], outcome: request.outcome}
		kept := keep(&lastingMemory{}, []C.barrier{barrier})
		return kept != nil && bool(C.recorderOffer(C.uint64_t(named.Comm), kept))
	}
	for _, named := range proposed.Barriers[processID] {
		if !offer(named) {
			request.isDeclined = true
			return
		}
	}
}
