package benchlog

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	algoVariable  = "NCCL_ALGO"
	protoVariable = "NCCL_PROTO"
	tunerVariable = "NCCL_TUNER_PLUGIN"
)

// maxVariables bounds memory. NCCL and RCCL together have fewer.
const maxVariables = 1000

// otherForcingVariables can change what NCCL runs, even when NCCL_ALGO and NCCL_PROTO are not set.
var otherForcingVariables = []string{tunerVariable, "NCCL_CONF_FILE", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"}

// An environment is what a log shows of NCCL's and RCCL's variables. The zero value shows nothing.
type environment struct {
	variables  map[string]string // none is empty
	isComplete bool              // the log lists every variable, so one that it does not show was not set
}

// set ignores the variables of other programs. An empty value unsets.
func (e *environment) set(name, value string) {
	isOurs := strings.HasPrefix(name, "NCCL_") || strings.HasPrefix(name, "RCCL_")
	if !isOurs || len(e.variables) >= maxVariables {
		return
	}
	if value == "" {
		delete(e.variables, name)
		return
	}
	if e.variables == nil {
		e.variables = map[string]string{}
	}
	// NCCL logs the number that it read, so 0x10 must equal 16.
	if number, err := strconv.ParseInt(value, 0, 64); err == nil {
		value = strconv.FormatInt(number, 10)
	}
	e.variables[strings.Clone(name)] = strings.Clone(value) // a substring would keep its whole line in memory
}

// fillFrom takes the variables that only another environment shows.
func (e *environment) fillFrom(other environment) {
	for _, name := range slices.Sorted(maps.Keys(other.variables)) {
		if !e.has(name) {
			e.set(name, other.variables[name])
		}
	}
}

func (e environment) has(name string) bool { return e.variables[name] != "" }

func (e environment) setsAlgoOrProto() bool { return e.has(algoVariable) || e.has(protoVariable) }

// forcing returns NCCL_ALGO and NCCL_PROTO in a form that can be compared and shown.
func (e environment) forcing() string {
	var words []string
	for _, name := range []string{algoVariable, protoVariable} {
		if e.has(name) {
			words = append(words, settingWord(name, strings.ToLower(e.variables[name])))
		}
	}
	return strings.Join(words, " ")
}

// forcesNothing reports whether the log proves that NCCL chose freely.
func (e environment) forcesNothing() bool {
	return e.isComplete && !e.setsAlgoOrProto() && !slices.ContainsFunc(otherForcingVariables, e.has)
}
