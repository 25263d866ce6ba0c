// Package probe loads the tuner plugin the way a job on this machine would, and reports what it finds.
//
// A faulty library can take the process with it, so Run belongs in a process of its own.
package probe

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"gotuner/internal/job/loader"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/record"
	"gotuner/internal/job/settings"
	"gotuner/internal/job/tunerlib"
	"gotuner/internal/preflight/ncclconf"
	"gotuner/internal/text/safetext"
	"gotuner/match"
)

const (
	// timedCalls take some milliseconds, which is long beside the clock's resolution.
	timedCalls = 1_000_000

	// maxTextLength is about where NCCL cuts a message off.
	maxTextLength = 1024
	// maxWarningBytes keeps the findings well within the 300 KB that a worker can send.
	maxWarningBytes = 64 << 10
)

// Findings is what a job would meet here. Fields stay empty from the first step that fails.
type Findings struct {
	Env      map[string]string `json:"env,omitempty"`       // those of NCCLKeys and SharedKeys that are set
	CRLFConf string            `json:"crlf_conf,omitempty"` // an nccl.conf with CRLF line ends
	Limits   []string          `json:"limits,omitempty"`

	// These tell why a rank has another plugin or other rules than were meant.
	Variables   map[string]string `json:"variables"` // see ReadVariables; nil from an older worker
	Directory   string            `json:"directory,omitempty"`
	LibraryPath string            `json:"library_path,omitempty"` // only if our library was not loaded

	Library   string `json:"library,omitempty"`
	LoadError string `json:"load_error,omitempty"`
	NotNamed  bool   `json:"not_named,omitempty"` // no variable names a tuner

	Ours     bool              `json:"ours,omitempty"`
	Version  string            `json:"version,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	// Problems holds init's warnings. If init failed, its failure is the last.
	Problems []string `json:"problems,omitempty"`
	// OnlyLacksRuleFile means that there is no rule file, and that init warned of nothing else.
	OnlyLacksRuleFile bool `json:"only_lacks_rule_file,omitempty"`
	// RecordError is why nothing is known of the library's rules. It is then also the only one of the Problems.
	RecordError string `json:"record_error,omitempty"`

	BaseTuner *BaseTuner `json:"base_tuner,omitempty"`
	IdleBase  string     `json:"idle_base,omitempty"` // init's warning that no call can reach that tuner
	Displaced string     `json:"displaced,omitempty"` // a tuner that NCCL would load without ours
	// MeasuredOn is what the rule file says of its origin.
	MeasuredOn origin.Facts `json:"measured_on,omitzero"`

	Started      bool    `json:"started,omitempty"`
	Source       string  `json:"source,omitempty"`
	HasRuleFile  bool    `json:"has_rule_file,omitempty"`
	Fingerprint  string  `json:"fingerprint,omitempty"`
	Decisions    string  `json:"decisions,omitempty"`     // a hash of the answers to a grid of calls, on common shapes
	JobDecisions string  `json:"job_decisions,omitempty"` // the same, on a communicator of JobRanks
	JobRanks     int     `json:"job_ranks,omitempty"`
	InitMillis   float64 `json:"init_ms,omitempty"`
	CallNanos    float64 `json:"call_ns,omitempty"`
}

// ReadVariables returns those of the variables that choose the plugin and its rules that are set, cut to a line each.
func ReadVariables() map[string]string {
	variables := map[string]string{}
	for _, key := range []string{
		tunerlib.Key, settings.Rules.Key, settings.ConfigFile.Key, settings.Fallback.Key, settings.Fingerprint.Key,
		settings.BaseTuner.Key,
	} {
		if value := os.Getenv(key); value != "" {
			variables[key] = oneLine(value)
		}
	}
	return variables
}

// NCCLKeys are the variables by which NCCL withholds cells.
var NCCLKeys = []string{"NCCL_ALGO", "NCCL_PROTO"}

// SharedKeys are settings that shape a communicator. Ranks that differ in one can hang.
var SharedKeys = []string{
	"NCCL_BUFFSIZE", "NCCL_LL_BUFFSIZE", "NCCL_LL128_BUFFSIZE", "NCCL_NTHREADS", "NCCL_LL128_NTHREADS",
	"NCCL_MIN_CTAS", "NCCL_MAX_CTAS", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS",
	"NCCL_NVLS_ENABLE", "NCCL_NVLS_NCHANNELS", "NCCL_COLLNET_ENABLE",
	"NCCL_NCHANNELS_PER_NET_PEER", "NCCL_MIN_P2P_NCHANNELS", "NCCL_MAX_P2P_NCHANNELS", "NCCL_P2P_NET_CHUNKSIZE",
	"NCCL_PXN_DISABLE", "NCCL_CROSS_NIC",
}

// ComparedSettings must be equal on all ranks. The rules' source need not be, because their fingerprint is compared.
var ComparedSettings = []*settings.Setting{settings.Fallback, settings.Strict, settings.Fingerprint}

// Run examines this machine for a job of the given ranks. It times calls only if asked to.
func Run(ranks int, timeCalls bool) Findings {
	// The library's strings belong to the thread that asked for them.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	f := examineEnvironment()
	// The probe's calls are no part of any job's workload.
	_ = os.Unsetenv(settings.StatsDir.Key) // fails only for a malformed key

	start := time.Now()
	lib, err := open(os.Getenv(tunerlib.Key))
	if err != nil {
		f.LoadError = err.Error()
		f.NotNamed = errors.Is(err, errNotNamed)
		return f
	}
	f.Library = lib.Path
	f.Ours = lib.tuner != nil
	if !f.Ours {
		return f
	}

	f.LibraryPath = "" // it is often long

	// NCCL never tunes a communicator of one rank.
	first, started := lib.init(match.Comm{Nodes: 1, Ranks: max(2, ranks)})
	defer first.finalize()
	elapsed := time.Since(start)
	f.Started = started
	f.examineLibrary(lib)
	if !started {
		return f
	}

	f.Displaced = findDisplaced()
	f.InitMillis = float64(elapsed) / float64(time.Millisecond)
	f.Decisions = hashDecisions(lib, commonShapes...)
	f.JobRanks = ranks
	f.JobDecisions = hashDecisions(lib, likelyShape(ranks))
	if timeCalls {
		f.CallNanos = nanosPerCall(first)
	}
	return f
}

// examineEnvironment applies NCCL's configuration files, and returns what can be told without the library.
func examineEnvironment() Findings {
	f := Findings{Env: map[string]string{}, Limits: CheckLimits(), LibraryPath: os.Getenv(tunerlib.LibraryPathKey)}
	f.Directory, _ = os.Getwd() // it only adds to a message
	for _, source := range ncclconf.Apply() {
		if source.CRLF {
			f.CRLFConf = max(f.CRLFConf, source.File) // with two such files, every rank names the same one
		}
	}
	f.Variables = ReadVariables()
	for _, key := range slices.Concat(NCCLKeys, SharedKeys) {
		if value := os.Getenv(key); value != "" {
			f.Env[key] = oneLine(value)
		}
	}
	return f
}

// examineLibrary must follow the first init, because later ones do not repeat its warnings.
func (f *Findings) examineLibrary(lib *library) {
	f.Version = lib.version()
	f.Settings = map[string]string{}
	for _, s := range ComparedSettings {
		f.Settings[s.Key] = lib.setting(s.Key)
	}
	init, err := lib.initRecord()
	if err != nil {
		f.RecordError = err.Error()
		f.Problems = []string{f.RecordError}
		return
	}
	f.addInit(init)
}

func (f *Findings) addInit(init *record.Init) {
	f.Source = oneLine(init.Source)
	f.HasRuleFile = init.HasRuleFile
	f.Fingerprint = init.Fingerprint
	f.OnlyLacksRuleFile = init.Failure == nil && !init.HasRuleFile
	f.BaseTuner = describeBase(init.BaseTuner)
	f.MeasuredOn = loader.MeasuredOn(init.Source, os.Getenv(settings.Rules.Key))

	warningBytes := 0
	for _, warning := range init.Warnings {
		if warning.Topic == record.AboutIdleBase {
			f.IdleBase = oneLine(warning.Text)
			continue
		}
		if warning.Topic != record.AboutNoRuleFile {
			f.OnlyLacksRuleFile = false
		}
		text := oneLine(warning.Text)
		warningBytes += len(text)
		if warningBytes <= maxWarningBytes {
			f.Problems = append(f.Problems, text)
		}
	}
	if init.Failure != nil {
		f.Problems = append(f.Problems, oneLine(init.Failure.Text))
	}
}

func oneLine(text string) string { return fmt.Sprintf("%.*s", maxTextLength, safetext.Printable(text)) }

func nanosPerCall(comm communicator) float64 {
	start := time.Now()
	comm.askRepeatedly(timedCalls)
	return float64(time.Since(start).Nanoseconds()) / timedCalls
}
