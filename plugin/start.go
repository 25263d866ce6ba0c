package main

// #include <stdlib.h>
// #include "mapguard.h"
// #include "plugin.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"os"
	"unsafe"

	"gotuner/costtable"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/stats"
	"gotuner/match"
)

// The library is never unloaded and entries take turns, so plain globals hold the process's state.
var (
	state       loader.Loader
	tables      = map[tableKey]*C.costtable{}
	annotations = map[*loader.Policy]annotation{}
	statsFailed bool

	// plantedFault is set only in the test build.
	plantedFault func(*C.initRequest)
)

type tableKey struct {
	policy *loader.Policy
	comm   match.Comm
}

// An annotation is what C needs in order to speak about a policy's rules.
type annotation struct {
	source *C.char
	notes  *C.ruleNote
}

// start fills in a new communicator's tuner, and returns its summary.
func start(request *C.initRequest) (string, error) {
	if plantedFault != nil {
		plantedFault(request)
	}
	policy, err := state.Load()
	if err != nil {
		return "", err
	}
	comm := match.Comm{Nodes: int(min(request.nodes, math.MaxInt)), Ranks: int(min(request.ranks, math.MaxInt))}
	table, err := tableFor(policy, comm)
	if err != nil {
		return "", err
	}
	annotation, err := annotate(policy)
	if err != nil {
		return "", err
	}
	tuner := request.tuner
	tuner.client.table = *table
	tuner.source, tuner.notes, tuner.numRules = annotation.source, annotation.notes, C.uint32_t(len(policy.Rules))
	tuner.maxWarnings = C.uint32_t(state.Settings.Read(settings.MaxWarnings).Uint())
	tuner.confirm = C.bool(state.Settings.Read(settings.Confirm).Bool())
	startCounting(tuner, policy, comm, uint64(request.commId))
	return policy.Summary(comm), nil
}

func tableFor(policy *loader.Policy, comm match.Comm) (*C.costtable, error) {
	key := tableKey{policy, comm}
	if tables[key] == nil {
		table, err := costtable.New(match.CompileCompact(policy.Rules, policy.Fallback, comm))
		if err != nil {
			return nil, err
		}
		tables[key] = (*C.costtable)(table)
	}
	return tables[key], nil
}

func annotate(policy *loader.Policy) (annotation, error) {
	if known, ok := annotations[policy]; ok {
		return known, nil
	}
	first := (*C.ruleNote)(C.calloc(C.size_t(len(policy.Rules)+1), C.sizeof_ruleNote))
	if first == nil {
		return annotation{}, errors.New("out of memory for the rules")
	}
	notes := unsafe.Slice(first, len(policy.Rules))
	for i := range notes {
		note, rule := &notes[i], &policy.Rules[i]
		note.line = C.uint32_t(rule.Line)
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&note.cell[0])), len(note.cell)-1), rule.Choice.Cell.String())
	}
	annotations[policy] = annotation{cLines(policy.Source()), first}
	return annotations[policy], nil
}

// startCounting attaches a stats file if one is wanted. A failure costs only the counts.
func startCounting(tuner *C.tuner, policy *loader.Policy, comm match.Comm, commID uint64) {
	dir := state.Settings.Read(settings.StatsDir).Text
	// NCCL never tunes a communicator of one rank.
	if dir == "" || comm.Ranks == 1 {
		return
	}
	err := stats.Create(dir, stats.Describe(policy, comm, commID), func(file *os.File, bytes int) error {
		mapped, errno := C.mapguardMap(C.int(file.Fd()), C.size_t(bytes))
		if mapped == nil {
			return errno
		}
		tuner.stats, tuner.statsBytes = (*C.statsCounters)(mapped), C.size_t(bytes)
		return nil
	})
	if err != nil && !statsFailed {
		statsFailed = true
		state.Warn(fmt.Sprintf("%s: %v; tuning goes on without stats", settings.StatsDir.Key, err))
	}
}
