package main

// #include <stdlib.h>
// #include "profiler/profiler.h"
// #include "profiler/recorder.h"
import "C"

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"gotuner/internal/job/cenv"
	"gotuner/internal/job/channels"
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

// startTracing gives a new profiler its trace, if one is wanted.
func startTracing(request *C.profilerRequest) {
	dir, isSteered := state.Settings.Read(settings.StatsDir).Text, launchDir() != ""
	if isSteered {
		dir = filepath.Join(launchDir(), trial.RecordsFolder)
	}
	if dir == "" {
		return
	}
	if ownClock == nil {
		seesReplays := !isSteered && state.Settings.Read(settings.Replays).Bool()
		ownClock = new(runsOnCUDA(request.caller) && !seesReplays)
	}
	request.isWanted, request.hasOwnClock = true, C.bool(*ownClock)
	// NCCL runs no collective's kernel for a communicator of one rank.
	if request.prof.identity.ranks == 1 {
		return
	}

	err := startRecorder(dir, isSteered)
	if err == nil {
		err = addTrace(request, isSteered)
	}
	switch {
	case err == nil:
	case isSteered:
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

func startRecorder(dir string, isSteered bool) error {
	if tracePaths == nil {
		// A controller makes its folder. A host that lacks the mount must not fill a folder of its own.
		if _, err := os.Stat(dir); err != nil && isSteered {
			return err
		}
		created, err := trace.Create(dir, state.Settings.Read(settings.Owner).Text)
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
	if errno := C.recorderStart(paths, C.bool(isSteered)); errno != 0 {
		return fmt.Errorf("start a thread: %w", syscall.Errno(errno))
	}
	return nil
}

func addTrace(request *C.profilerRequest, isSteered bool) error {
	description := describe(request, isSteered)
	text, err := json.Marshal(description)
	if err != nil {
		return err
	}
	added := (*C.commTrace)(C.calloc(1, C.sizeof_commTrace))
	if added == nil {
		return errors.New("out of memory")
	}
	added.identity, added.rank = request.prof.identity, request.rank
	added.description = C.CString(string(text))
	added.hasOwnClock = request.hasOwnClock
	added.timers.hasFewQueues = C.bool(hasFewQueues())
	added.channelTimes.losesCount = C.bool(runsOnCUDA(request.caller))

	if isSteered && !state.Settings.Read(settings.Timed).Bool() {
		C.recorderSetTimed(false, false)
	}
	C.recorderAdd(added, C.bool(leadership.Join(description)))
	request.prof.trace = added
	if isSteered {
		request.prof.launches.skipsBroadcasts = C.bool(channels.MayGroupBroadcasts(int(request.caller.release)))
		listenForSwitches(request)
	}
	return nil
}

func describe(request *C.profilerRequest, isSteered bool) trace.Description {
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

		Variables:       state.SurveyedVariables(),
		IsDeterministic: loader.AsksForDeterminism(),
	}
	if isSteered {
		description.Pin = state.Settings.Read(settings.Fingerprint).Text // the tuner's init holds the rank to it
		description.Owner = state.Settings.Read(settings.Owner).Text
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
