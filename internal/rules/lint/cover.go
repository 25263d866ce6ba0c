package lint

import (
	"math"
	"math/rand/v2"
	"slices"

	"gotuner/internal/rules/region"
)

// Covering by boxes is hard in general, so the search gives up after this many steps, which take a few seconds.
const maxSteps = 60_000_000

// hastyBoxes is how many boxes of a cover are taken as they are found. After those, the search seeks the box that
// reaches the largest size, which pays only in a long row of them.
const hastyBoxes = 16

// A coverIndex finds boxes that contain a given one. It is a k-d tree over all the rules'
// boxes, in which a box counts only once it has been switched on.
type coverIndex struct {
	boxes []box
	slot  []int32 // per box: its position in the tree

	// The tree is an array in which the middle of each range is that subtree's root. These are per position.
	order []int32 // the box
	on    []bool
	hulls []box // around the subtree's boxes that are on

	steps  int
	pivots *rand.Rand // seeded, so that findings name the same lines each time
	pieces []box      // what cover has yet to cover
}

func newCoverIndex(boxes []box) *coverIndex {
	x := &coverIndex{
		boxes:  boxes,
		slot:   make([]int32, len(boxes)),
		order:  make([]int32, len(boxes)),
		on:     make([]bool, len(boxes)),
		hulls:  make([]box, len(boxes)),
		pivots: rand.New(rand.NewPCG(0, 0)),
	}
	entries := make([]entry, len(boxes))
	for i := range entries {
		entries[i].box = int32(i)
	}
	x.arrange(entries, 0)
	for position, e := range entries {
		x.order[position] = e.box
		x.slot[e.box] = int32(position)
	}
	return x
}

// An entry is a box, with the key that the tree is being split on.
type entry struct {
	key uint64
	box int32
}

// numKeys counts what the tree can split on: each word of the answers, and then each end of each axis.
const numKeys = answerWords + 2*region.NumAxes

func (b *box) key(k int) uint64 {
	if k < answerWords {
		return b.answers[k]
	}
	end := k - answerWords
	if end%2 == 0 {
		return b.calls[end/2].Low
	}
	return b.calls[end/2].High
}

// answerSubtrees is how many subtrees the top of the tree makes by splitting on answers first. It is the power of two
// above the number of collectives, so that each subtree is mostly about one collective.
const answerSubtrees = 8

// arrange makes entries a subtree. It splits them at the median of the first key, from firstKey on, that varies.
func (x *coverIndex) arrange(entries []entry, firstKey int) {
	if len(entries) <= 2 {
		return
	}
	if answerSubtrees*len(entries) > len(x.boxes) {
		firstKey = 0
	}
	for tried := range numKeys {
		k := (firstKey + tried) % numKeys
		if x.loadKeys(entries, k) {
			partitionAtMedian(entries, x.pivots)
			middle := len(entries) / 2
			x.arrange(entries[:middle], k+1)
			x.arrange(entries[middle+1:], k+1)
			return
		}
	}
}

// loadKeys gives each entry its box's kth key, and reports whether they vary.
func (x *coverIndex) loadKeys(entries []entry, k int) bool {
	varies := false
	for i := range entries {
		entries[i].key = x.boxes[entries[i].box].key(k)
		varies = varies || entries[i].key != entries[0].key
	}
	return varies
}

// partitionAtMedian puts the smaller keys before the middle and the larger after it.
// This is Hoare's quickselect, which is several times faster than sorting.
func partitionAtMedian(entries []entry, pivots *rand.Rand) {
	middle := len(entries) / 2
	low := 0
	high := len(entries) - 1
	for low < high {
		pivot := entries[low+pivots.IntN(high-low+1)].key
		left := low
		right := high
		for left <= right {
			switch {
			case entries[left].key < pivot:
				left++
			case entries[right].key > pivot:
				right--
			default:
				entries[left], entries[right] = entries[right], entries[left]
				left++
				right--
			}
		}
		if right < middle {
			low = left
		}
		if middle < left {
			high = right
		}
	}
}

// switchOn makes a box count, and widens the hulls on the way from the root to it.
func (x *coverIndex) switchOn(i int) {
	slot := int(x.slot[i])
	x.on[slot] = true
	start := 0
	end := len(x.order)
	for {
		middle := (start + end) / 2
		x.hulls[middle].widen(&x.boxes[i])
		switch {
		case slot < middle:
			end = middle
		case slot > middle:
			start = middle + 1
		default:
			return
		}
	}
}

// container returns a box that contains target, or -1. It prefers the one that reaches the largest size, up to enough.
func (x *coverIndex) container(target box, enough uint64) int {
	search := containerSearch{index: x, target: target, enough: enough, best: -1}
	search.visit(0, len(x.order))
	return search.best
}

type containerSearch struct {
	index  *coverIndex
	target box
	enough uint64
	best   int
	done   bool // best reaches enough
}

// visit searches the subtree at the positions from start up to end.
func (s *containerSearch) visit(start, end int) {
	x := s.index
	x.steps++
	middle := (start + end) / 2
	if start == end || s.done || !x.hulls[middle].contains(&s.target) {
		return
	}
	if i := int(x.order[middle]); x.on[middle] && x.boxes[i].contains(&s.target) {
		reach := x.boxes[i].calls[region.Size].High
		s.best = i
		s.done = reach >= s.enough
		// From here on, only a box that reaches further is of interest.
		s.target.calls[region.Size].High = min(reach, math.MaxUint64-1) + 1
	}
	// Begin with the half that reaches further.
	left := (start + middle) / 2
	right := (middle + 1 + end) / 2
	if right < end && x.hulls[right].calls[region.Size].High > x.hulls[left].calls[region.Size].High {
		s.visit(middle+1, end)
		s.visit(start, middle)
	} else {
		s.visit(start, middle)
		s.visit(middle+1, end)
	}
}

// cover returns boxes that together contain target. If there are none, it returns a call that they all miss.
// It takes a box that holds a piece's corner, cuts that box out of the piece, and goes on with what is left.
func (x *coverIndex) cover(target box) (by []int, missed *box) {
	if single := x.container(target, 0); single >= 0 {
		return []int{single}, nil
	}
	x.pieces = append(x.pieces[:0], target)
	for len(x.pieces) > 0 {
		last := len(x.pieces) - 1
		piece := x.pieces[last]
		corner := piece.corner()
		var enough uint64
		if len(by) >= hastyBoxes {
			enough = piece.calls[region.Size].High
		}
		i := x.container(corner, enough)
		if i < 0 || x.exhausted() {
			return nil, &corner
		}
		by = append(by, i)
		x.pieces = piece.appendRemainder(x.pieces[:last], &x.boxes[i])
	}
	slices.Sort(by)
	return slices.Compact(by), nil
}

func (x *coverIndex) exhausted() bool { return x.steps > maxSteps }
