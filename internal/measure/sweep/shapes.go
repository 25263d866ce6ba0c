package sweep

import (
	"context"
	"fmt"
	"slices"

	"gotuner/match"
)

// A job has communicators of several shapes, and a launcher gives only one: the allocation. nccl-tests cuts that into
// groups of equal size if splitKey is set. All groups run at once, as they do in a job, and the first one is timed.

const splitKey = "NCCL_TESTS_SPLIT"

// anyShape is the shape of a benchmark that takes the allocation as it is.
var anyShape = match.Comm{}

// splitsFor returns the values of splitKey that may cut an allocation into groups of a shape, the likeliest first.
// Which one does depends on whether the launcher fills one node after another, or deals its processes out in turn.
func splitsFor(shape, allocation match.Comm, ranksPerProcess int) []string {
	divides := func(part, whole int) bool { return part > 0 && whole%part == 0 }
	fits := divides(shape.Nodes, allocation.Nodes) && divides(allocation.Nodes, allocation.Ranks) &&
		divides(shape.Nodes, shape.Ranks) && divides(ranksPerProcess, shape.Ranks/shape.Nodes) &&
		divides(shape.Ranks/shape.Nodes, allocation.Ranks/allocation.Nodes)
	if !fits || shape == allocation {
		return nil
	}
	neighbours := fmt.Sprint("DIV ", shape.Ranks/ranksPerProcess)
	strided := fmt.Sprint("MOD ", allocation.Ranks/shape.Ranks)
	if shape.Nodes == allocation.Nodes && shape.Nodes > 1 {
		return []string{strided, neighbours}
	}
	return []string{neighbours, strided}
}

// shapes returns the different shapes that the benchmarks ask for.
func (p *Plan) shapes() (shapes []match.Comm) {
	for _, b := range p.Benchmarks {
		if b.shape() != anyShape && !slices.Contains(shapes, b.shape()) {
			shapes = append(shapes, b.shape())
		}
	}
	return shapes
}

// smallestAllocation returns the one that a job with some shapes most likely had.
func smallestAllocation(shapes []match.Comm) match.Comm {
	nodes, ranksPerNode := 1, 1
	for _, shape := range shapes {
		nodes = max(nodes, shape.Nodes)
		ranksPerNode = max(ranksPerNode, shape.Ranks/max(shape.Nodes, 1))
	}
	return match.Comm{Nodes: nodes, Ranks: nodes * ranksPerNode}
}

// cuts are what a sweep has learnt of its allocation.
type cuts struct {
	allocation match.Comm
	splits     map[match.Comm]string // for each shape that the plugin has confirmed
	obstacles  map[match.Comm]string // why each other shape cannot be measured
}

func (c cuts) canMeasure(b Benchmark) bool {
	_, isConfirmed := c.splits[b.shape()]
	return isConfirmed || b.shape() == anyShape
}

func findAllocation(ctx context.Context, e *benchmarking) (match.Comm, error) {
	isWhole := func(l *launchLog) bool { return l.Split == "" }
	if history(e.History).latestSurvey(isWhole) == nil {
		if err := survey(ctx, e, "allocation", ""); err != nil {
			return match.Comm{}, err
		}
	}
	return history(e.History).latestSurvey(isWhole).shape(), nil
}

// cutShapes finds out how to launch each of some shapes. With an error, it returns the cuts that it got to.
func cutShapes(
	ctx context.Context, e *benchmarking, allocation match.Comm, shapes []match.Comm, ranksPerProcess int,
) (cuts, error) {
	c := cuts{allocation, map[match.Comm]string{}, map[match.Comm]string{}}
	for _, shape := range shapes {
		if err := c.add(ctx, e, shape, splitsFor(shape, allocation, ranksPerProcess)); err != nil {
			return c, err
		}
	}
	return c, nil
}

// add believes a split only once the plugin has seen the shape on every rank.
func (c cuts) add(ctx context.Context, e *benchmarking, shape match.Comm, splits []string) error {
	latest := func(test func(*launchLog) bool) *launchLog { return history(e.History).latestSurvey(test) }
	confirms := func(l *launchLog) bool { return l.shape() == shape && !l.HasMixedShapes }
	obstacle := fmt.Sprintf("it cannot be cut from the launcher's %s", c.allocation.Describe())
	for _, split := range splits {
		if latest(confirms) != nil {
			break
		}
		if err := survey(ctx, e, shape.Describe(), split); err != nil {
			return err
		}
		if latest(func(l *launchLog) bool { return l.Split == split }).shape() == c.allocation {
			obstacle = fmt.Sprintf("the benchmark ignores %s, which needs a recent nccl-tests with MPI=1", splitKey)
			break
		}
	}
	if l := latest(confirms); l != nil {
		c.splits[shape] = l.Split
	} else {
		c.obstacles[shape] = obstacle
	}
	return nil
}
