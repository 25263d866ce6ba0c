package main

// #include <stdlib.h>
// #include "plugin.h"
// #include "recorder.h"
import "C"

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"gotuner/internal/job/cenv"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/job/version"
)

var (
	// Package math/rand would not do: its seed is the same in processes that forked before they loaded the library.
	processID   = rand.Text()
	leadership  trace.Leadership
	tracePaths  *trace.Paths // nil until the process has a trace
	traceFailed bool

	// The first communicator settles which clock the process has.
	hasDriver = sync.OnceValue(func() bool { return bool(C.cudaFind()) })
	ownClock  *bool
)

// startTracing gives a new profiler its tracer, if one is wanted.
func startTracing(request *C.profilerRequest) {
	planned, err := state.Trial()
	if err != nil {
		return // the tuner's init meets the same error, and stops the rank
	}
	dir := state.Settings.Read(settings.StatsDir).Text
	if planned != nil {
		dir = filepath.Join(planned.Dir, trial.RecordsFolder)
	}
	if dir == "" {
		return
	}
	if ownClock == nil {
		seesReplays := planned == nil && state.Settings.Read(settings.Replays).Bool()
		ownClock = new(runsOnCUDA(request.caller) && !seesReplays)
	}
	request.isWanted, request.hasOwnClock = true, C.bool(*ownClock)
	// NCCL runs no collective's kernel for a communicator of one rank.
	if request.prof.identity.ranks == 1 {
		return
	}

	err = startRecorder(dir, planned != nil)
	if err == nil {
		err = addTracer(request, planned)
	}
	switch {
	case err == nil:
	case planned != nil:
		request.prof.failure = cLines(err.Error()) // NCCL ignores a profiler's failure, so the tuner reports it
	case !traceFailed:
		traceFailed = true
		request.warning = cLines(fmt.Sprintf("%s: %v; the job goes on without a trace", settings.StatsDir.Key, err))
	}
}

func runsOnCUDA(caller C.callerLibrary) bool { return caller.kind != C.callerRccl && hasDriver() }

// hasFewQueues reports whether the job gives CUDA fewer hardware queues than usual, so that its streams share them.
func hasFewQueues() bool {
	const usualQueues = 8
	text, _ := cenv.Lookup("CUDA_DEVICE_MAX_CONNECTIONS")
	queues, err := strconv.Atoi(strings.TrimSpace(text))
	return err == nil && queues < usualQueues
}

func startRecorder(dir string, isUnderPlan bool) error {
	if tracePaths == nil {
		created, err := trace.Create(dir)
		if err != nil {
			return err
		}
		tracePaths = &created
	}
	paths := C.tracePaths{ended: lastingCString(tracePaths.Main)}
	for i := range paths.states {
		paths.states[i] = lastingCString(tracePaths.States[i])
		paths.logs[i] = lastingCString(tracePaths.Logs[i])
	}
	if errno := C.recorderStart(paths, C.bool(isUnderPlan)); errno != 0 {
		return fmt.Errorf("start a thread: %w", syscall.Errno(errno))
	}
	return nil
}

func addTracer(request *C.profilerRequest, planned *loader.Trial) error {
	description := describe(request, planned)
	text, err := json.Marshal(description)
	if err != nil {
		return err
	}
	tracer := (*C.tracer)(C.calloc(1, C.sizeof_tracer))
	if tracer == nil {
		return errors.New("out of memory")
	}
	tracer.identity, tracer.rank = request.prof.identity, request.rank
	tracer.description = C.CString(string(text))
	tracer.hasOwnClock = request.hasOwnClock
	tracer.stopwatch.hasFewQueues = C.bool(hasFewQueues())
	tracer.channelTimes.losesCount = C.bool(runsOnCUDA(request.caller))
	tracer.capacity = math.MaxUint64
	if planned != nil {
		tracer.capacity = C.uint64_t(cmp.Or(planned.Capacity, trial.DefaultCapacity))
		leadership.Named = planned.Timed
	}
	C.recorderAdd(tracer, C.bool(leadership.Join(description)))
	request.prof.trace = tracer
	if planned != nil && planned.IsSteered {
		listenForSwitches(planned, description.Ranks)
	}
	return nil
}

func describe(request *C.profilerRequest, planned *loader.Trial) trace.Description {
	host, _ := os.Hostname() // the trace is useful without it
	identity := request.prof.identity
	description := trace.Description{
		Version: version.String(),
		Host:    host,
		PID:     os.Getpid(),
		Process: processID,
		CommID:  fmt.Sprintf("%016x", uint64(identity.id)),
		Nodes:   int(identity.nodes),
		Ranks:   int(identity.ranks),
		Rank:    int(request.rank),
		Created: time.Now().UTC(),
		GPU:     C.GoString(&request.gpu[0]),
		Library: nameLibrary(request.caller),

		Variables: state.SurveyedVariables(),
	}
	if planned != nil {
		description.Pin = planned.Pin
	}
	if base, _ := state.BaseTuner(); base != nil { // the tuner's init reports an error
		description.BaseTuner = base.Name
	}
	return description
}

// nameLibrary returns a name such as NCCL 2.32.3, or "" if the caller did not reveal its release.
func nameLibrary(caller C.callerLibrary) string {
	if caller.release == 0 {
		return ""
	}
	name := strings.ToUpper(string(libraries[caller.kind]))
	return fmt.Sprintf("%s %d.%d.%d", name, caller.release/10000, caller.release/100%100, caller.release%100)
}
