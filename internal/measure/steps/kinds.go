package steps

import (
	"math/bits"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trace"
)

// A call is light if it is below both of these: a size that losses, norms and barriers stay well under, and a small
// part of its communicator's mean size.
const (
	lightBytes   = 64 << 10
	lightDivisor = 64
)

// A Kind is what calls that play the same part in a step have in common.
type Kind struct {
	Collective config.Collective `json:"collective"`
	Type       trace.DataType    `json:"type"`
	// Bytes is 0 for calls whose size varies, as with the length of sequences.
	Bytes uint64 `json:"bytes,omitempty"`
}

func (k Kind) ofAnySize() Kind { return Kind{Collective: k.Collective, Type: k.Type} }

func lightLimit(ops []trace.Op) uint64 {
	mean := bytesOf(ops) / float64(max(len(ops), 1))
	return uint64(min(lightBytes, mean/lightDivisor))
}

func bytesOf(ops []trace.Op) (bytes float64) {
	for i := range ops {
		bytes += float64(ops[i].Bytes)
	}
	return bytes
}

// A quorum says when a size counts as fixed: if the calls are divided into so many parts, at most 64, and it occurs
// in the needed number of them.
type quorum struct{ parts, needed int }

// quorums are tried in order. The first suits a trace of a dozen steps. The second tells fixed sizes from a few
// varying ones that recur. The last takes no size as fixed.
var quorums = []quorum{{8, 6}, {64, 60}, {1, 2}}

// spell returns the kinds among the calls, and for each call the index of its kind.
func (f quorum) spell(calls []call) (kinds []Kind, symbols []int) {
	seenIn := map[Kind]uint64{} // a bit for each part
	for i, c := range calls {
		seenIn[c.kind] |= 1 << (i * f.parts / len(calls))
	}
	indexOf := map[Kind]int{}
	for _, c := range calls {
		kind := c.kind
		if bits.OnesCount64(seenIn[kind]) < f.needed {
			kind = kind.ofAnySize()
		}
		if _, known := indexOf[kind]; !known {
			indexOf[kind] = len(kinds)
			kinds = append(kinds, kind)
		}
		symbols = append(symbols, indexOf[kind])
	}
	return kinds, symbols
}

// isCycleOfSizes reports whether calls come in several equally long runs, each of one size. They are then steps whose
// sequence lengths take turns.
func isCycleOfSizes(calls []call) bool {
	const leastRuns, shortestRun = 3, 4
	var runs []int
	for i, c := range calls {
		if i == 0 || c.kind.Bytes != calls[i-1].kind.Bytes {
			runs = append(runs, 0)
		}
		runs[len(runs)-1]++
	}
	return len(runs) >= leastRuns && runs[0] >= shortestRun && slices.Min(runs) == slices.Max(runs)
}

// An alphabet gives each kind of a pattern's round its index there.
type alphabet map[Kind]int

// foreign is the symbol of a call that no usual round has.
const foreign = -1

func (pattern Pattern) alphabet() alphabet {
	a := alphabet{}
	for i, repeated := range pattern.Round {
		a[repeated.Kind] = i
	}
	return a
}

func (a alphabet) symbolOf(kind Kind) int {
	if symbol, known := a[kind]; known {
		return symbol
	}
	if symbol, known := a[kind.ofAnySize()]; known {
		return symbol
	}
	return foreign
}
