package relaunch

import (
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/tune"
)

// A captured call is counted once however often it is replayed, so counts cannot say which calls matter. All are
// tried, and neighbouring sizes are joined until that is affordable.
const (
	// mostRanges is for one collective on one shape. mostClasses is for all, as far as joining can reach it.
	mostRanges, mostClasses = 3, 6
	// Sizes within this ratio are always joined.
	narrowSpan = 4
	// Calls below this size all take as long, so their sizes count as equal.
	tinyBytes = 4 << 10
	// otherChoiceSpan makes a join seem wider where the baseline changes its cell, as the best one often does too.
	otherChoiceSpan = 4
)

// A class is the calls of one shape, collective and range of sizes.
type class struct {
	sample.Target
	min, max uint64
	cells    stats.Cells
}

func findClasses(shapes []stats.Shape) (classes []class) {
	for _, shape := range shapes {
		for _, b := range shape.Sizes {
			target := sample.Target{Collective: b.Collective, Nodes: shape.Nodes, Ranks: shape.Ranks}
			classes = append(classes, class{target, b.Smallest, b.Largest, b.Cells})
		}
	}
	for at := narrowestJoin(classes); at >= 0; at = narrowestJoin(classes) {
		classes[at].max, classes[at].cells = classes[at+1].max, classes[at].cells.Join(classes[at+1].cells)
		classes = slices.Delete(classes, at+1, at+2)
	}
	for i := range classes {
		c := &classes[i]
		low, high := tune.Widen(c.min, c.max)
		if i > 0 && classes[i-1].Target == c.Target {
			low = max(low, classes[i-1].max+1)
		}
		if i+1 < len(classes) && classes[i+1].Target == c.Target {
			high = min(high, classes[i+1].min-1)
		}
		c.min, c.max = low, high
	}
	return classes
}

// narrowestJoin returns the class that is next to be joined with its successor, or -1.
func narrowestJoin(classes []class) int {
	ranges := map[sample.Target]int{}
	for _, c := range classes {
		ranges[c.Target]++
	}
	best, narrowest := -1, 0.0
	for i := 0; i+1 < len(classes); i++ {
		low, high := classes[i], classes[i+1]
		span := float64(max(high.max, tinyBytes)) / float64(max(low.min, tinyBytes))
		if low.cells.Chosen != high.cells.Chosen && high.max > tinyBytes {
			span *= otherChoiceSpan
		}
		isDue := span <= narrowSpan || ranges[low.Target] > mostRanges || len(classes) > mostClasses
		if low.Target == high.Target && isDue && (best < 0 || span < narrowest) {
			best, narrowest = i, span
		}
	}
	return best
}

// changes returns a rule for each offered cell, unless all the calls run it anyway. It leaves the channels alone,
// because a tuner is not told how many there are.
func (c class) changes() (changes []change) {
	subject := fmt.Sprintf("%s, %s", c.Target, bytesize.Where(c.min, c.max))
	for index := range config.NumCells {
		bit := uint32(1) << index
		if c.cells.Offered&^c.cells.OptIn&bit == 0 || c.cells.Chosen == bit {
			continue
		}
		choice := config.Choice{Cell: config.CellAt(index)}
		rule := c.Rule(c.min, c.max, choice)
		changes = append(changes, change{
			Subject: subject, Name: fmt.Sprintf("%s for %s", choice, subject), Rules: []string{rule.String()},
		})
	}
	return changes
}
