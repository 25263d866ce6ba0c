package lint

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Covering by boxes is hard in general, so the search gives up after this many steps.
const maxSteps = 60_000_000

// hastyPieces is how many boxes of a cover are taken as they are found.
const hastyPieces = 16

// A coverIndex finds boxes that contain a given one. It is a k-d tree over all the rules'
// boxes, in which a box counts only once it has been switched on.
type coverIndex struct {
	boxes  []box
	order  []int32 // the tree: the middle of each range is that subtree's root
	slot   []int32 // each box's position in order
	hulls  []box   // per position: around the subtree's boxes that are on
	on     []bool  // per position
	steps  int
	pivots *rand.Rand // seeded, so that findings name the same lines each time
	pieces []box      // scratch
}

func newCoverIndex(boxes []box) *coverIndex {
	n := len(boxes)
	x := &coverIndex{boxes: boxes, order: make([]int32, n), slot: make([]int32, n), hulls: make([]box, n), on: make([]bool, n)}
	x.pivots = rand.New(rand.NewPCG(0, 0))
	entries := make([]entry, n)
	for i := range entries {
		entries[i].box = int32(i)
	}
	x.arrange(entries, 0)
	for position, e := range entries {
		x.order[position], x.slot[e.box] = e.box, int32(position)
	}
	return x
}

type entry struct {
	key uint64
	box int32
}

// numKeys counts what the tree can split on: each end of each axis, and the outcomes.
const numKeys = 2*numAxes + 1

func (b *box) key(k int) uint64 {
	switch {
	case k == 0:
		return b.outcomes
	case k%2 == 1:
		return b.low[k/2]
	}
	return b.high[k/2-1]
}

// arrange splits entries at the median of the next key on which they differ.
// Outcomes come first until a subtree is about one collective.
func (x *coverIndex) arrange(entries []entry, k int) {
	if 8*len(entries) > len(x.boxes) {
		k = 0
	}
	for tried := 0; len(entries) > 2 && tried < numKeys; tried, k = tried+1, (k+1)%numKeys {
		varies := false
		for i := range entries {
			entries[i].key = x.boxes[entries[i].box].key(k)
			varies = varies || entries[i].key != entries[0].key
		}
		if varies {
			partitionAtMedian(entries, x.pivots)
			x.arrange(entries[:len(entries)/2], (k+1)%numKeys)
			x.arrange(entries[len(entries)/2+1:], (k+1)%numKeys)
			return
		}
	}
}

// partitionAtMedian puts the smaller keys before the middle and the larger after it, several times faster than sorting.
func partitionAtMedian(entries []entry, pivots *rand.Rand) {
	middle := len(entries) / 2
	for low, high := 0, len(entries)-1; low < high; {
		pivot, i, j := entries[low+pivots.IntN(high-low+1)].key, low, high
		for i <= j {
			switch {
			case entries[i].key < pivot:
				i++
			case entries[j].key > pivot:
				j--
			default:
				entries[i], entries[j] = entries[j], entries[i]
				i, j = i+1, j-1
			}
		}
		if j < middle {
			low = i
		}
		if middle < i {
			high = j
		}
	}
}

func (x *coverIndex) switchOn(i int) {
	b, slot := &x.boxes[i], int(x.slot[i])
	x.on[slot] = true
	for start, end := 0, len(x.order); ; {
		middle := (start + end) / 2
		hull := &x.hulls[middle]
		if hull.outcomes == 0 {
			*hull = *b
		}
		hull.outcomes |= b.outcomes
		for axis := range numAxes {
			hull.low[axis], hull.high[axis] = min(hull.low[axis], b.low[axis]), max(hull.high[axis], b.high[axis])
		}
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
	best := -1
	var visit func(start, end int)
	visit = func(start, end int) {
		middle := (start + end) / 2
		if x.steps++; start == end || best >= 0 && x.boxes[best].high[sizeAxis] >= enough || !x.hulls[middle].contains(&target) {
			return
		}
		if i := int(x.order[middle]); x.on[middle] && x.boxes[i].contains(&target) {
			best = i
			target.high[sizeAxis] = min(x.boxes[i].high[sizeAxis], math.MaxUint64-1) + 1
		}
		if left, right := (start+middle)/2, (middle+1+end)/2; right < end && x.hulls[right].high[sizeAxis] > x.hulls[left].high[sizeAxis] {
			visit(middle+1, end)
			visit(start, middle)
		} else {
			visit(start, middle)
			visit(middle+1, end)
		}
	}
	visit(0, len(x.order))
	return best
}

// cover returns boxes that together contain target. If there are none, it returns a call that they all miss.
func (x *coverIndex) cover(target box) (by []int, missed *box) {
	if single := x.container(target, 0); single >= 0 {
		return []int{single}, nil
	}
	for x.pieces = append(x.pieces[:0], target); len(x.pieces) > 0; {
		piece := x.pieces[len(x.pieces)-1]
		corner := piece.corner()
		// Any box will do at first. Seeking the one that reaches furthest pays only in a long row of them.
		var enough uint64
		if len(by) >= hastyPieces {
			enough = piece.high[sizeAxis]
		}
		i := x.container(corner, enough)
		if i < 0 || x.exhausted() {
			return nil, &corner
		}
		by = append(by, i)
		x.pieces = piece.appendRemainder(x.pieces[:len(x.pieces)-1], &x.boxes[i])
	}
	slices.Sort(by)
	return slices.Compact(by), nil
}

func (x *coverIndex) exhausted() bool { return x.steps > maxSteps }
