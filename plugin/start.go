package main

// #include <stdlib.h>
// #include "tuner/communicator.h"
// #include "tuner/mapguard.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"unsafe"

	"gotuner/config"
	"gotuner/costtable"
	"gotuner/internal/job/channels"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/stats"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

// The library is never unloaded and entries take turns, so plain globals hold the process's state.
var (
	state       loader.Loader
	tables      = map[tableKey]*C.costtable{}
	ruleNotes   = map[*loader.Policy]*C.ruleNote{}
	protected   = map[protectionKey]bool{}
	statsFailed bool
)

type tableKey struct {
	file     *config.File
	fallback config.Fallback
	shape    match.Comm
}

type protectionKey struct {
	file    *config.File
	release int
}

// start gives a new communicator its table and observers, and returns the policy that it runs.
func start(request *C.initRequest) (*loader.Policy, error) {
	comm := request.comm
	policy, err := state.Load()
	if err != nil {
		return nil, err
	}
	if err := protectBroadcasts(request, policy.File); err != nil {
		return nil, err
	}
	table, err := tableFor(policy.File, policy.Fallback, shapeOf(comm))
	if err != nil {
		return nil, err
	}
	notes, err := notesFor(policy)
	if err != nil {
		return nil, err
	}
	comm.table = *table
	comm.source = lastingCString(safetext.Printable(policy.Source()))
	comm.notes = notes
	comm.numRules = C.uint32_t(len(policy.Rules))
	comm.maxWarnings = C.uint32_t(state.Settings.Read(settings.MaxWarnings).Uint())
	comm.confirm = C.bool(state.Settings.Read(settings.Confirm).Bool())
	state.WarnOfRelease(policy, nameLibrary(comm.caller))
	if launchDir() != "" {
		startSteering(comm)
	}
	startCounting(comm, policy)
	return policy, nil
}

// protectBroadcasts looks at each file once under each release, since a process can hold several copies of NCCL.
func protectBroadcasts(request *C.initRequest, file *config.File) error {
	key := protectionKey{file, int(request.comm.caller.release)}
	if protected[key] {
		return nil
	}
	warning, err := channels.Protect(file, key.release)
	if warning != "" {
		request.crashWarning = cLines(warning)
	}
	protected[key] = err == nil
	return err
}

// handOverBase tells C which base tuner to start, if any.
func handOverBase(request *C.initRequest, base *tunerlib.Base) {
	if base == nil {
		return
	}
	abi := base.ABIFor(int(request.abi))
	request.base.tuner = base.Tuner(abi)
	request.base.abi = C.int(abi)
	request.base.name = lastingCString(base.String())
}

func shapeOf(comm *C.communicator) match.Comm {
	return match.Comm{
		Nodes: int(min(comm.identity.nodes, math.MaxInt)),
		Ranks: int(min(comm.identity.ranks, math.MaxInt)),
	}
}

func tableFor(file *config.File, fallback config.Fallback, shape match.Comm) (*C.costtable, error) {
	key := tableKey{file, fallback, shape}
	if tables[key] == nil {
		table, err := costtable.New(match.Compile(file.Rules, fallback, shape))
		if err != nil {
			return nil, err
		}
		tables[key] = (*C.costtable)(table)
	}
	return tables[key], nil
}

// notesFor returns a C array with a note for each of the policy's rules.
func notesFor(policy *loader.Policy) (*C.ruleNote, error) {
	if known := ruleNotes[policy]; known != nil {
		return known, nil
	}
	// Asked for no elements, calloc may return NULL although it has not failed.
	count := max(len(policy.Rules), 1)
	first := (*C.ruleNote)(C.calloc(C.size_t(count), C.sizeof_ruleNote))
	if first == nil {
		return nil, errors.New("out of memory for the rules")
	}
	notes := unsafe.Slice(first, count)
	for i, rule := range policy.Rules {
		notes[i].line = C.uint32_t(rule.Line)
		notes[i].cell = lastingCString(rule.Choice.Cell.String())
	}
	ruleNotes[policy] = first
	return first, nil
}

// startCounting attaches a stats file if one is wanted. A failure costs only the counts.
func startCounting(comm *C.communicator, policy *loader.Policy) {
	dir := state.Settings.Read(settings.StatsDir).Text
	shape := shapeOf(comm)
	// NCCL never tunes a communicator of one rank.
	if dir == "" || shape.Ranks == 1 {
		return
	}
	description := stats.Describe(policy, shape, uint64(comm.identity.id))
	description.Library, description.Variables = nameLibrary(comm.caller), state.SurveyedVariables()
	if comm.isSteered {
		description.Folder = filepath.Dir(launchDir())
	}
	err := stats.Create(dir, description, func(file *os.File, bytes int) error {
		mapped, errno := C.mapguardMap(C.int(file.Fd()), C.size_t(bytes))
		if mapped == nil {
			return errno
		}
		comm.stats = (*C.statsCounters)(mapped)
		comm.statsBytes = C.size_t(bytes)
		comm.surveys = description.Variables != nil
		return nil
	})
	// Each failure names another file, so the loader would not recognise a repeated warning.
	if err != nil && !statsFailed {
		statsFailed = true
		state.Warn(record.AboutStats, fmt.Sprintf("%s: %v; tuning goes on without stats", settings.StatsDir.Key, err))
	}
}
