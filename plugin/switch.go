package main

// #include "profiler/profiler.h"
// #include "profiler/recorder.h"
// #include "switching/listener.h"
// #include "tuner/communicator.h"
import "C"

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/match"
)

var _ uint16 = trial.MaxSwitches

// A steeredComm is what a switch needs to know of one of the process's communicators.
type steeredComm struct {
	shape   match.Comm
	release int
}

// steeredComms are by their numbers in the trace.
var steeredComms []steeredComm

// launchDir returns the folder through which a controller steers this job, or "". It survives a change of directory.
var launchDir = sync.OnceValue(func() string {
	dir := state.Settings.Read(settings.Plan).Text
	if abs, err := filepath.Abs(dir); err == nil && dir != "" {
		return abs
	}
	return dir
})

// startSteering lets a communicator take switches if it can. If not, it keeps the rules that it has, and so do the
// other ranks, because no switch is committed without it.
func startSteering(comm *C.communicator) {
	var obstacle string
	switch {
	case !bool(comm.identity.hasId):
		obstacle = "tuning a running job needs NCCL 2.28 or later"
	case comm.identity.ranks == 1:
		return // NCCL never tunes it
	case comm.prof == nil:
		obstacle = "NCCL has not started gotuner as its profiler; " +
			"NCCL_PROFILER_PLUGIN must name the same library as NCCL_TUNER_PLUGIN"
	case comm.prof.trace == nil:
		obstacle = "the rank cannot write its trace: " + C.GoString(comm.prof.failure)
	default:
		comm.isSteered = true
		return
	}
	state.Warn(record.AboutSteering, fmt.Sprintf("%s; so the job keeps the rules that it started under", obstacle))
	trace.Refuse(filepath.Join(launchDir(), trial.RecordsFolder), state.Settings.Read(settings.Owner).Text, obstacle)
}

func listenForSwitches(request *C.profilerRequest) {
	identity := request.prof.identity
	shape := match.Comm{Nodes: int(identity.nodes), Ranks: int(identity.ranks)}
	steeredComms = append(steeredComms, steeredComm{shape, int(request.caller.release)})

	switches := lastingCString(filepath.Join(launchDir(), trial.SwitchesFolder))
	C.listenerStart(switches, C.uint64_t(shape.Ranks), C.unsigned(state.Settings.Read(settings.SwitchWait).Uint()))
}

// offerSwitch gives each communicator that a switch names its barrier.
func offerSwitch(request *C.switchRequest) {
	proposed, err := trial.ReadSwitch(launchDir(), int(request.outcome.number))
	if err != nil {
		return
	}
	barriers, isNamed := proposed.Barriers[processID]
	request.isRead, request.isNamed, request.hasBarriers = true, C.bool(isNamed), len(barriers) > 0
	request.isTimed = C.bool(slices.Contains(proposed.Timed, processID))
	request.isJobTimed = len(proposed.Timed) > 0

	plans := map[steeredComm]*C.switchPlan{}
	offer := func(named trial.Barrier) (isAccepted bool) {
		if named.Comm >= uint64(len(steeredComms)) {
			return false
		}
		comm := steeredComms[named.Comm]
		if plans[comm] == nil {
			if plans[comm], err = layOutPlan(&proposed.Plan, comm); err != nil {
				return false
			}
		}
		barrier := C.barrier{at: C.uint64_t(named.At), plan: plans[comm], outcome: request.outcome}
		if clock := proposed.ClockOf(named); clock != nil {
			barrier.clock = layOutClock(clock)
		}
		kept := keep(&lastingMemory{}, []C.barrier{barrier})
		return kept != nil && bool(C.recorderOffer(C.uint64_t(named.Comm), kept))
	}
	for _, named := range barriers {
		if !offer(named) {
			request.isDeclined = true
			return
		}
	}
}
