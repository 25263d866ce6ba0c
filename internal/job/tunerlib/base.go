package tunerlib

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Auto stands for the tuner that NCCL would have loaded if Key did not name ours.
const Auto = "auto"

// The versions of the tuner ABI that a base tuner may speak.
const (
	OldestABI = 3
	NewestABI = 7
)

// A Base is another tuner, which decides the calls that ours leaves alone.
type Base struct {
	*Library
	Name string // what it calls itself

	abis []int // ascending
}

// ABIFor returns the version in which to call the tuner while NCCL speaks another. That is the one which NCCL itself
// would have taken, or else the nearest.
func (b *Base) ABIFor(nccl int) int {
	for _, abi := range slices.Backward(b.abis) {
		if abi <= nccl {
			return abi
		}
	}
	return b.abis[0]
}

func (b *Base) String() string { return fmt.Sprintf("%s (%s)", b.Name, b.Path) }

// AsksForBase reports whether a value of the base tuner's setting asks for one.
func AsksForBase(value string) bool { return value != "" && !isNone(value) }

// IsAuto reports whether a value of that setting is Auto.
func IsAuto(value string) bool { return strings.EqualFold(value, Auto) }

// FindBase loads the tuner that a value of that setting asks for. It returns nil if there is none to load.
func FindBase(value string) (*Base, error) {
	switch {
	case !AsksForBase(value):
		return nil, nil
	case IsAuto(value):
		return findDisplaced()
	}
	library, err := Open(NamesToTry(value))
	if err != nil {
		return nil, err
	}
	return asBase(library)
}

var (
	errNoTuner = errors.New("is no NCCL tuner")
	errOurs    = errors.New("is gotuner itself")
)

func asBase(library *Library) (*Base, error) {
	base := &Base{Library: library}
	for abi := OldestABI; abi <= NewestABI; abi++ {
		if name, isUsable := library.TunerName(abi); isUsable {
			base.Name = cmp.Or(name, "unnamed")
			base.abis = append(base.abis, abi)
		}
	}
	switch {
	case base.Name == OurTunerName:
		return nil, fmt.Errorf("%s %w", library.Path, errOurs)
	case base.abis != nil:
		return base, nil
	case library.Tuner(OldestABI-1) != nil:
		return nil, fmt.Errorf("%s speaks only tuner ABIs before v%d", library.Path, OldestABI)
	}
	return nil, fmt.Errorf("%s %w", library.Path, errNoTuner)
}

// findDisplaced looks where NCCL does when no variable names a tuner. The first library that loads settles it, unless
// that is ours.
func findDisplaced() (*Base, error) {
	for _, library := range []func() (*Library, error){openDefaultTuner, openNetPlugin} {
		opened, err := library()
		if err != nil {
			continue
		}
		base, err := asBase(opened)
		switch {
		case errors.Is(err, errOurs):
		case errors.Is(err, errNoTuner):
			return nil, nil
		default:
			return base, err
		}
	}
	return nil, nil
}

func openDefaultTuner() (*Library, error) { return Open(NamesToTry("")) }

// openNetPlugin prefers a library that is loaded already, because of a list NCCL keeps only the one that works.
func openNetPlugin() (*Library, error) {
	names := NetNamesToTry()
	if library, err := openLoaded(names); err == nil {
		return library, nil
	}
	return Open(names)
}
