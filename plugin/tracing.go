package main

// #include "mapguard.h"
// #include "plugin.h"
import "C"

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"gotuner/internal/job/loader"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/version"
)

var (
	// Package math/rand would not do: its seed is the same in processes that forked before they loaded the library.
	processID   = rand.Text()
	leadership  trace.Leadership
	traceFailed bool
)

// startTracing gives a new profiler its trace file, if one is wanted.
func startTracing(request *C.profilerRequest) {
	planned, err := state.Trial()
	if err != nil {
		return // the tuner's init meets the same error, and stops the rank
	}
	dir := state.Settings.Read(settings.StatsDir).Text
	if planned != nil {
		dir = planned.RecordsDir
	}
	request.isWanted = dir != ""
	prof := request.prof
	// NCCL runs no collective's kernel for a communicator of one rank.
	if dir == "" || prof.identity.ranks == 1 {
		return
	}

	blank := blankTrace(prof.identity, int(request.rank), planned)
	blank.GPU = C.GoString(&request.gpu[0])
	blank.Library = nameLibrary(request.caller)
	if base, _ := state.BaseTuner(); base != nil { // the tuner's init reports an error
		blank.BaseTuner = base.Name
	}
	err = blank.Create(dir, func(file *os.File, bytes int) error {
		mapped, errno := C.mapguardMap(C.int(file.Fd()), C.size_t(bytes))
		if mapped == nil {
			return errno
		}
		prof.trace.tables = (*C.traceTables)(mapped)
		prof.trace.mappedBytes = C.size_t(bytes)
		prof.trace.capacity = C.uint64_t(blank.Capacity)
		prof.trace.keepsFirst = C.bool(blank.Leads && blank.Pin != "")
		return nil
	})
	switch {
	case err == nil:
	case planned != nil:
		prof.failure = cLines(err.Error()) // NCCL ignores a profiler's failure, so the tuner reports it
	case !traceFailed:
		traceFailed = true
		request.warning = cLines(fmt.Sprintf("%s: %v; the job goes on without a trace", settings.StatsDir.Key, err))
	}
}

// nameLibrary returns a name such as NCCL 2.32.3, or "" if the caller did not reveal its release.
func nameLibrary(caller C.callerLibrary) string {
	if caller.release == 0 {
		return ""
	}
	name := strings.ToUpper(string(libraries[caller.kind]))
	return fmt.Sprintf("%s %d.%d.%d", name, caller.release/10000, caller.release/100%100, caller.release%100)
}

func blankTrace(identity C.communicatorIdentity, rank int, planned *loader.Trial) trace.Blank {
	host, _ := os.Hostname() // the trace is useful without it
	blank := trace.Blank{
		Description: trace.Description{
			Version: version.String(),
			Host:    host,
			PID:     os.Getpid(),
			Process: processID,
			CommID:  fmt.Sprintf("%016x", uint64(identity.id)),
			Nodes:   int(identity.nodes),
			Ranks:   int(identity.ranks),
			Rank:    rank,
			Created: time.Now().UTC(),
		},
		Leads:    leadership.Join(uint64(identity.id), rank),
		Capacity: trace.DefaultCapacity,
	}
	if planned != nil {
		blank.Pin = planned.Pin
		if blank.Leads {
			blank.Capacity = cmp.Or(planned.Capacity, trace.DefaultCapacity)
		}
	}
	return blank
}
