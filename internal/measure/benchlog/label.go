package benchlog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/text/safetext"
	"gotuner/internal/job/text/spelling"
)

var (
	nameWord = regexp.MustCompile(`[a-z0-9]+`)
	// In ll_128_gpus the number is no part of the protocol.
	countOfThings = regexp.MustCompile(`[^a-z0-9]\d+[^a-z0-9](?:gpu|rank|node)s?`)
	channelsWord  = regexp.MustCompile(`^(?:n?ch(?:an(?:nels)?)?(\d+)|(\d+)ch(?:an(?:nels)?)?)$`)

	defaultWords  = []string{"default", "auto", "baseline"}
	negationWords = []string{"no", "not", "non", "off", "without", "disable", "disabled", "enable", "enabled"}
	fillerWords   = []string{"nccl", "algo", "algorithm", "proto", "protocol"}
)

// A naming is what one file or folder name says was forced.
type naming struct {
	choice    config.Choice
	isDefault bool
	unclear   bool // it says two things, or is about switching one on or off
	pure      bool // it says nothing else
}

func (n naming) found() bool { return n.isDefault || n.choice != Default }

// merge adds what another name says, and notes any contradiction.
func (n *naming) merge(other naming) {
	mergeField(&n.choice.Algorithm, other.choice.Algorithm, config.AnyAlgorithm, &n.unclear)
	mergeField(&n.choice.Protocol, other.choice.Protocol, config.AnyProtocol, &n.unclear)
	mergeField(&n.choice.Channels, other.choice.Channels, 0, &n.unclear)
	n.isDefault = n.isDefault || other.isDefault
	n.unclear = n.unclear || other.unclear || n.isDefault && n.choice.Cell != config.LeaveToNCCL()
}

func mergeField[T comparable](field *T, value, none T, conflict *bool) {
	if value != none {
		*conflict = *conflict || *field != none && *field != value
		*field = value
	}
}

// words splits a name, and keeps pairs such as nvls_tree or all_reduce together where known says so.
func words(name string, known func(string) bool) []string {
	all := nameWord.FindAllString(countOfThings.ReplaceAllString(strings.ToLower(name), " n"), -1)
	// From the right, so that ring_ll_128 is not taken for ring_ll.
	for i := len(all) - 2; i >= 0; i-- {
		if known(all[i] + all[i+1]) {
			all = slices.Replace(all, i, i+2, all[i]+all[i+1])
		}
	}
	return all
}

func readName(name string) naming {
	n := naming{choice: Default, pure: true}
	negated := strings.Contains(name, "=0")
	for _, word := range words(name, func(pair string) bool { return readWord(pair).found() }) {
		said := readWord(word)
		n.merge(said)
		negated = negated || slices.Contains(negationWords, word)
		n.pure = n.pure && (said.found() || slices.Contains(fillerWords, word))
	}
	n.unclear = n.unclear || negated && n.found()
	return n
}

// readWord understands an algorithm, a protocol, the two joined, a channel count, or a word for the default.
func readWord(word string) naming {
	n := naming{choice: Default, isDefault: slices.Contains(defaultWords, word)}
	if parts := channelsWord.FindStringSubmatch(word); parts != nil {
		channels, err := config.ParseChannels(parts[1] + parts[2])
		n.choice.Channels, n.unclear = channels, err != nil
	}
	if cell, ok := cellWords[word]; ok {
		n.choice.Cell = cell
	}
	return n
}

var cellWords = func() map[string]config.Cell {
	cells := map[string]config.Cell{}
	for algorithm := config.AnyAlgorithm; algorithm < config.NumAlgorithms; algorithm++ {
		for protocol := config.AnyProtocol; protocol < config.NumProtocols; protocol++ {
			word := spelling.Fold(strings.ReplaceAll(algorithm.String()+protocol.String(), "*", ""))
			cells[word] = config.Cell{Algorithm: algorithm, Protocol: protocol}
		}
	}
	return cells
}()

// parseLabel reads the LABEL of LABEL=PATH.
func parseLabel(text string) (config.Choice, error) {
	if n := readName(text); n.found() && n.pure && !n.unclear {
		return n.choice, nil
	}
	return Default, fmt.Errorf("no such file, and %s is no label; labels look like default, ring, ll128, tree-simple or ring-ll-ch8", safetext.Quote(text))
}

// labelFromNames takes the nearest name that says what was forced, and completes it from folders named for nothing else.
func labelFromNames(names []string) naming {
	n := naming{choice: Default}
	for i, name := range names {
		said, near := readName(name), i < max(2, len(names)-1)
		addsToCell := said.choice.Algorithm != config.AnyAlgorithm && n.choice.Algorithm == config.AnyAlgorithm ||
			said.choice.Protocol != config.AnyProtocol && n.choice.Protocol == config.AnyProtocol
		switch {
		case said.pure || near && !n.found():
			n.merge(said)
		case near && addsToCell && !n.isDefault:
			// In ring_4gpu/simple.log the folder may or may not say what was forced.
			n.unclear = true
		}
	}
	return n
}

// collectiveFromNames serves logs that are older than the header line that names the collective.
func collectiveFromNames(names []string) (config.Collective, error) {
	isCollective := func(word string) bool {
		_, err := config.ParseCollective(word)
		_, untuned := errors.AsType[config.UntunedError](err)
		return err == nil || untuned
	}
	for _, name := range names {
		found := slices.Compact(slices.DeleteFunc(words(name, isCollective), func(word string) bool { return !isCollective(word) }))
		if len(found) == 1 {
			return config.ParseCollective(found[0])
		}
		if len(found) > 1 {
			break
		}
	}
	return 0, errors.New("the log does not name its collective; put that in the file's name, as in allreduce_default.log")
}
