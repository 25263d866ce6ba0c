package config

import (
	"fmt"
	"iter"
	"slices"

	"gotuner/internal/text/safetext"
	"gotuner/internal/text/spelling"
)

// A Collective is an operation that NCCL asks a tuner about. The values are NCCL's.
type Collective int8

// The tuned collectives.
const (
	AnyCollective Collective = iota - 1
	Broadcast
	Reduce
	AllGather
	ReduceScatter
	AllReduce
	NumCollectives = iota - 1
)

// An Algorithm is a row of NCCL's cost table.
type Algorithm int8

// NCCL's algorithms.
const (
	AnyAlgorithm Algorithm = iota - 1
	Tree
	Ring
	CollNetDirect
	CollNetChain
	NVLS
	NVLSTree
	PAT
	NumAlgorithms = iota - 1
)

// A Protocol is a column of NCCL's cost table.
type Protocol int8

// NCCL's protocols.
const (
	AnyProtocol Protocol = iota - 1
	LL
	LL128
	Simple
	NumProtocols = iota - 1
)

// A Fallback says what happens to a call that no rule decides.
type Fallback uint8

// The fallbacks.
const (
	FallbackRingSimple Fallback = iota
	FallbackNCCL
	numFallbacks = iota
)

// The names of the values. Each array's type makes a value without a name fail to compile.
var (
	collectiveNames [NumCollectives]string = [...]string{
		"broadcast", "reduce", "allgather", "reducescatter", "allreduce",
	}
	algorithmNames [NumAlgorithms]string = [...]string{
		"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat",
	}
	protocolNames [NumProtocols]string = [...]string{"ll", "ll128", "simple"}
	fallbackNames [numFallbacks]string = [...]string{"ring-simple", "nccl"}
)

var (
	collectives = newVocabulary[Collective]("collective", collectiveNames[:])
	algorithms  = newVocabulary[Algorithm]("algorithm", algorithmNames[:])
	protocols   = newVocabulary[Protocol]("protocol", protocolNames[:])
	fallbacks   = newVocabulary[Fallback]("fallback", fallbackNames[:])
)

// untunedCollectives are the other operations that NCCL or nccl-tests has a name for.
var untunedCollectives = []string{
	"alltoall", "alltoallv", "sendrecv", "send", "recv", "gather", "scatter", "hypercube",
}

// A vocabulary holds the names of one enumeration, in the order of its values.
type vocabulary[T ~int8 | ~uint8] struct {
	noun          string
	names, folded []string
}

func newVocabulary[T ~int8 | ~uint8](noun string, names []string) vocabulary[T] {
	v := vocabulary[T]{noun: noun, names: names}
	for _, name := range names {
		v.folded = append(v.folded, spelling.Fold(name))
	}
	return v
}

// has reports whether a value is the wildcard or has a name.
func (v vocabulary[T]) has(value T) bool { return Any <= int(value) && int(value) < len(v.names) }

// name describes a value outside the vocabulary in a form that parse refuses, such as algorithm(9).
func (v vocabulary[T]) name(value T) string {
	switch {
	case !v.has(value):
		return fmt.Sprintf("%s(%d)", v.noun, int(value))
	case int(value) == Any:
		return wildcard
	}
	return v.names[value]
}

func (v vocabulary[T]) parse(text string) (T, error) {
	if i := slices.Index(v.folded, spelling.Fold(text)); i >= 0 {
		return T(i), nil
	}
	switch {
	case text == "":
		return 0, fmt.Errorf("the %s is missing", v.noun)
	case isDigits(text):
		return 0, fmt.Errorf("%s is a number, and tools disagree on what such numbers mean; write the %s's name",
			safetext.Quote(text), v.noun)
	}
	return 0, fmt.Errorf("unknown %s %s; %s", v.noun, safetext.Quote(text), spelling.Hint(text, v.names))
}

func (c Collective) String() string { return collectives.name(c) }
func (a Algorithm) String() string  { return algorithms.name(a) }
func (p Protocol) String() string   { return protocols.name(p) }
func (f Fallback) String() string   { return fallbacks.name(f) }

// An UntunedError names an operation that NCCL never asks a tuner about.
type UntunedError string

func (e UntunedError) Error() string { return "NCCL never consults a tuner for " + string(e) }

// ParseCollective reads a collective's name in any letter case, with or without underscores.
func ParseCollective(text string) (Collective, error) {
	if folded := spelling.Fold(text); slices.Contains(untunedCollectives, folded) {
		return 0, UntunedError(folded)
	}
	return collectives.parse(text)
}

// ParseAlgorithm reads an algorithm's name in any letter case, with or without underscores.
func ParseAlgorithm(text string) (Algorithm, error) { return algorithms.parse(text) }

// ParseProtocol reads a protocol's name in any letter case.
func ParseProtocol(text string) (Protocol, error) { return protocols.parse(text) }

// ParseFallback reads ring-simple or nccl.
func ParseFallback(text string) (Fallback, error) { return fallbacks.parse(text) }

// Each yields the collectives that c stands for.
func (c Collective) Each() iter.Seq[Collective] {
	return func(yield func(Collective) bool) {
		for each := range Collective(NumCollectives) {
			if c.Includes(each) && !yield(each) {
				return
			}
		}
	}
}

// Includes reports whether c is other or the wildcard.
func (c Collective) Includes(other Collective) bool { return c == AnyCollective || c == other }

// MarshalText makes a collective appear by name in JSON, and AnyCollective as *.
func (c Collective) MarshalText() ([]byte, error) {
	if !collectives.has(c) {
		return nil, fmt.Errorf("%s has no name", c)
	}
	return []byte(c.String()), nil
}

// UnmarshalText reads a collective's name, or * for AnyCollective.
func (c *Collective) UnmarshalText(text []byte) (err error) {
	if string(text) == wildcard {
		*c = AnyCollective
		return nil
	}
	*c, err = ParseCollective(string(text))
	return err
}
