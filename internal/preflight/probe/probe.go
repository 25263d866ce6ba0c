// Package probe loads the tuner plugin the way a job on this machine would, and reports what it finds.
//
// A faulty library can take the process with it, so Run belongs in a process of its own.
package probe

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"time"

	"gotuner/config"
	"gotuner/internal/job/loader"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/match"
)

// Findings is what a job would meet here. Fields stay empty from the first step that fails.
type Findings struct {
	Env      map[string]string `json:"env,omitempty"`       // NCCL's variables that decide what is offered
	CRLFConf string            `json:"crlf_conf,omitempty"` // an nccl.conf with CRLF line ends
	Limits   []string          `json:"limits,omitempty"`

	Library   string `json:"library,omitempty"`
	LoadError string `json:"load_error,omitempty"`
	NotNamed  bool   `json:"not_named,omitempty"` // no variable names a tuner

	Ours     bool              `json:"ours,omitempty"`
	Version  string            `json:"version,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	Problems []string          `json:"problems,omitempty"` // what init warned of, or failed on

	Started     bool    `json:"started,omitempty"`
	Source      string  `json:"source,omitempty"`
	Fingerprint string  `json:"fingerprint,omitempty"`
	Decisions   string  `json:"decisions,omitempty"` // a hash of the answers to a grid of calls
	InitMillis  float64 `json:"init_ms,omitempty"`
	CallNanos   float64 `json:"call_ns,omitempty"`
}

// NCCLKeys are the variables by which NCCL withholds cells.
var NCCLKeys = []string{"NCCL_ALGO", "NCCL_PROTO"}

// ComparedSettings must be equal on all ranks. Where the rules come from need not be; their fingerprint speaks for them.
var ComparedSettings = []*settings.Setting{settings.Fallback, settings.Strict, settings.Fingerprint}

// Run examines this machine for a job of the given ranks. It times calls only if asked to.
func Run(ranks int, timeCalls bool) Findings {
	sources := ncclconf.Apply()
	// The probe's calls are no part of any job's workload.
	_ = os.Unsetenv(settings.StatsDir.Key) // fails only for a malformed key
	f := Findings{Env: map[string]string{}, Limits: CheckLimits()}
	for _, source := range sources {
		if source.CRLF {
			f.CRLFConf = max(f.CRLFConf, source.File)
		}
	}
	for _, key := range NCCLKeys {
		if value := os.Getenv(key); value != "" {
			f.Env[key] = value
		}
	}

	start := time.Now()
	lib, err := open(os.Getenv(tunerlib.Key))
	if err != nil {
		f.LoadError = err.Error()
		f.NotNamed = errors.Is(err, errNotNamed)
		return f
	}
	if f.Library, f.Ours = lib.path, lib.tuner != nil; !f.Ours {
		return f
	}
	first, started := lib.init(match.Comm{Nodes: 1, Ranks: max(2, ranks)})
	defer first.finalize()
	elapsed := time.Since(start)

	f.Version, f.Settings, f.Problems, f.Started = lib.version(), map[string]string{}, first.warnings, started
	for _, s := range ComparedSettings {
		f.Settings[s.Key] = lib.setting(s.Key)
	}
	if !started {
		return f
	}
	summary, _ := loader.ParseSummary(first.summary) // a version that words it otherwise fails on its version
	f.Source, f.Fingerprint, f.InitMillis = summary.Source, summary.Fingerprint, elapsed.Seconds()*1e3
	f.Decisions = hashDecisions(lib, ranks)
	if timeCalls {
		const calls = 1_000_000
		start = time.Now()
		first.askRepeatedly(calls)
		f.CallNanos = float64(time.Since(start).Nanoseconds()) / calls
	}
	return f
}

func hashDecisions(lib *library, ranks int) string {
	hash := fnv.New64a()
	for _, comm := range []match.Comm{
		{Nodes: 1, Ranks: 2}, {Nodes: 1, Ranks: 8}, {Nodes: 2, Ranks: 16}, {Nodes: 64, Ranks: 512}, {Nodes: (ranks + 7) / 8, Ranks: ranks},
	} {
		c, ok := lib.init(comm)
		fmt.Fprint(hash, ok)
		for collective := range config.AnyCollective.Each() {
			writeDecisions(hash, c, collective)
		}
		c.finalize()
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// writeDecisions asks at and beside each power of two, with every cell offered and with only the certain ones.
func writeDecisions(w io.Writer, c communicator, collective config.Collective) {
	for _, least := range []config.Availability{config.Sometimes, config.Always} {
		var offered costTable
		for i := range offered {
			if offered[i] = -1; config.CellAt(i).Availability(collective) >= least {
				offered[i] = float32(1 + i)
			}
		}
		for shift := range 40 {
			for variant := range 8 {
				costs := offered
				call := match.Call{Collective: collective, Bytes: 1<<shift + uint64(variant&1), PipeOps: 1 + variant>>2, RegBuff: variant&2 != 0}
				channels := c.ask(call, &costs)
				_ = binary.Write(w, binary.LittleEndian, append(costs[:], float32(channels))) // a hash cannot fail
			}
		}
	}
}
