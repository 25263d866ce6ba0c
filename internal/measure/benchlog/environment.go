package benchlog

import (
	"slices"
	"strings"
)

// An environment is what a log shows of NCCL's variables.
type environment struct {
	algo  string // NCCL_ALGO
	proto string // NCCL_PROTO

	isComplete      bool // the log lists every variable, so one that it does not show was not set
	hasOtherForcing bool // one of otherForcingVariables is set
}

// otherForcingVariables can change what NCCL runs, even when NCCL_ALGO and NCCL_PROTO are not set.
var otherForcingVariables = []string{"NCCL_TUNER_PLUGIN", "NCCL_CONF_FILE", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"}

func (e *environment) set(name, value string) {
	switch {
	case name == "NCCL_ALGO":
		e.algo = value
	case name == "NCCL_PROTO":
		e.proto = value
	case slices.Contains(otherForcingVariables, name):
		e.hasOtherForcing = true
	}
}

func (e environment) setsAlgoOrProto() bool { return e.algo != "" || e.proto != "" }

// forcesNothing reports whether the log proves that NCCL chose freely.
func (e environment) forcesNothing() bool {
	return e.isComplete && !e.setsAlgoOrProto() && !e.hasOtherForcing
}

// label returns what NCCL_ALGO and NCCL_PROTO force.
func (e environment) label() label {
	text := e.algo + " " + e.proto
	l := parseLabel(text)
	// In NCCL's syntax ^ excludes, a comma makes a list, and : and ; make entries for single collectives.
	// None of these forces something that a rule could repeat.
	if l.hasOtherWords || strings.ContainsAny(text, "^,;:") {
		l.ambiguous = true
	}
	return l
}
