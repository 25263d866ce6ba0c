package lint

import "gotuner/config"

// An answer is what the tuner can tell NCCL about a collective: a cell that NCCL may offer, or to choose by itself.
type answer struct {
	collective config.Collective
	cell       config.Cell
}

var answers = func() []answer {
	var all []answer
	for collective := range config.AnyCollective.Each() {
		for _, cell := range append(collective.Cells(), config.LeaveToNCCL()) {
			all = append(all, answer{collective, cell})
		}
	}
	return all
}()

const (
	// maxAnswers would be reached if NCCL offered every cell for every collective.
	maxAnswers  = config.NumCollectives * (config.NumCells + 1)
	wordBits    = 64
	answerWords = (maxAnswers + wordBits - 1) / wordBits
)

// An answerSet has a bit for each of answers.
type answerSet [answerWords]uint64

func (s *answerSet) add(index int) { s[index/wordBits] |= 1 << (index % wordBits) }

func (s answerSet) isEmpty() bool { return s == answerSet{} }

func (s answerSet) union(other answerSet) answerSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

func (s answerSet) without(other answerSet) answerSet {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

func (s *answerSet) contains(other *answerSet) bool {
	for i := range s {
		if other[i]&^s[i] != 0 {
			return false
		}
	}
	return true
}

// first returns the set of the first answer alone.
func (s answerSet) first() answerSet {
	var first answerSet
	for i, word := range s {
		if word != 0 {
			first[i] = word & -word // the lowest bit that is set
			break
		}
	}
	return first
}

// An effect says which answers a rule can give, and which it keeps later rules from giving.
type effect struct {
	gives, denies answerSet
}

func effectOf(collective config.Collective, cell config.Cell) effect {
	var e effect
	for i, a := range answers {
		if !collective.Includes(a.collective) {
			continue
		}
		// Two wildcards include every cell, but such a rule picks none of them.
		if a.cell == cell || cell != config.LeaveToNCCL() && cell.Includes(a.cell) {
			e.gives.add(i)
		}
		// A rule whose cell is always offered always wins. Any other wins whenever a cell within its own could.
		if cell.Availability(a.collective) == config.Always || cell.Includes(a.cell) {
			e.denies.add(i)
		}
	}
	return e
}
