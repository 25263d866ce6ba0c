package benchlog

import (
	"slices"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/lists"
)

// NCCL_ALGO and NCCL_PROTO hold entries with ; between them. An entry is a list with commas, which a ^ turns into
// all others. It may begin with a collective and a colon, and the last entry that applies to a collective wins:
//
//	NCCL_ALGO="ring;allreduce:^ring,nvls"

// narrowTo leaves of the two variables only the list that holds for a collective.
func (e *environment) narrowTo(collective config.Collective) {
	for _, name := range []string{algoVariable, protoVariable} {
		applies := ""
		for entry := range strings.SplitSeq(e.variables[name], ";") {
			prefix, list, hasPrefix := strings.Cut(entry, ":")
			if named, err := config.ParseCollective(prefix); !hasPrefix && entry != "" {
				applies = entry
			} else if err == nil && named == collective {
				applies = list
			}
		}
		e.set(name, applies)
	}
}

// label returns what the narrowed variables force. It is ambiguous if they leave NCCL a choice that no rule can.
func (e environment) label(collective config.Collective) (l label) {
	var algorithms []config.Algorithm
	var protocols []config.Protocol
	for _, cell := range collective.Cells() {
		algorithms = append(algorithms, cell.Algorithm)
	}
	algorithm, isAlgorithmClear := forcedPart(e.variables[algoVariable], config.ParseAlgorithm, algorithms)
	for _, cell := range collective.Cells() {
		if !algorithm.named || cell.Algorithm == algorithm.value {
			protocols = append(protocols, cell.Protocol)
		}
	}
	protocol, isProtocolClear := forcedPart(e.variables[protoVariable], config.ParseProtocol, protocols)
	return label{algorithm: algorithm, protocol: protocol, ambiguous: !isAlgorithmClear || !isProtocolClear}
}

// forcedPart returns the one value that a list leaves of those that are possible. It is unnamed if it leaves them all.
func forcedPart[T ~int8](list string, parse func(string) (T, error), possible []T) (part labelPart[T], isClear bool) {
	if list == "" {
		return part, true
	}
	list, excludes := strings.CutPrefix(list, "^")
	var listed []T
	for word := range strings.SplitSeq(list, ",") {
		value, err := parse(strings.TrimSpace(word))
		if err != nil {
			return part, false
		}
		listed = append(listed, value)
	}
	possible = lists.Distinct(possible)
	left := slices.DeleteFunc(slices.Clone(possible), func(value T) bool {
		return slices.Contains(listed, value) == excludes
	})
	switch {
	case len(listed) == 1 && !excludes:
		return labelPart[T]{listed[0], true}, true // if that is not possible, the run is refused for it
	case len(left) == len(possible):
		return part, true
	case len(left) == 1:
		return labelPart[T]{left[0], true}, true
	}
	return part, false
}

// forcedChannels returns the count to which a pair of variables holds NCCL from both sides, if one does.
func (e environment) forcedChannels() labelPart[uint8] {
	for _, pair := range channelVariables {
		count, err := strconv.ParseUint(e.variables[pair[0]], 10, 7)
		if err == nil && e.variables[pair[0]] == e.variables[pair[1]] {
			return partOf(uint8(count), 0)
		}
	}
	return labelPart[uint8]{}
}
