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

func (c *cuts) canMeasure(b Benchmark) bool {
	_, isConfirmed := c.splits[b.shape()]
	return isConfirmed || b.shape() == anyShape
}

func (s *sweep) findAllocation(ctx context.Context) error {
	isWhole := func(l *logged) bool { return l.Split == "" }
	if s.latestSurvey(isWhole) == nil {
		if err := s.survey(ctx, "allocation", ""); err != nil {
			return err
		}
	}
	s.cuts = cuts{s.latestSurvey(isWhole).shape(), map[match.Comm]string{}, map[match.Comm]string{}}
	return nil
}

// cutShapes finds out how to launch each of some shapes. It follows findAllocation.
func (s *sweep) cutShapes(ctx context.Context, shapes []match.Comm) error {
	for _, shape := range shapes {
		if err := s.cutShape(ctx, shape); err != nil {
			return err
		}
	}
	return nil
}

// cutShape believes a split only once the plugin has seen the shape on every rank.
func (s *sweep) cutShape(ctx context.Context, shape match.Comm) error {
	confirms := func(l *logged) bool { return l.shape() == shape && !l.HasMixedShapes }
	obstacle := fmt.Sprintf("it cannot be cut from the launcher's %s", s.cuts.allocation.Describe())
	for _, split := range splitsFor(shape, s.cuts.allocation, s.RanksPerProcess()) {
		if s.latestSurvey(confirms) != nil {
			break
		}
		if err := s.survey(ctx, shape.Describe(), split); err != nil {
			return err
		}
		if s.latestSurvey(func(l *logged) bool { return l.Split == split }).shape() == s.cuts.allocation {
			obstacle = fmt.Sprintf("the benchmark ignores %s, which needs a recent nccl-tests with MPI=1", splitKey)
			break
		}
	}
	if l := s.latestSurvey(confirms); l != nil {
		s.cuts.splits[shape] = l.Split
	} else {
		s.cuts.obstacles[shape] = obstacle
	}
	return nil
}
