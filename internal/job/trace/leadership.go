package trace

import (
	"slices"

	"gotuner/internal/job/trial"
)

// A Leadership works out whether a process leads, which few of a job's processes do. Ranks exchange nothing, so it goes
// by the communicators that it has joined. It leads if it holds rank 0 of each that could not lie within another.
// If one of them has all ranks, that leaves one process. The zero value is ready.
type Leadership struct {
	// Named, unless it is empty, takes the place of that rule: the process leads while these are its first seats.
	Named []trial.Seat

	outermost []membership
	seats     []trial.Seat
}

// MayBe reports whether the seats that a process has taken so far begin like the named ones.
func MayBe(named, taken []trial.Seat) bool {
	common := min(len(named), len(taken))
	return slices.Equal(named[:common], taken[:common])
}

// Seats returns those that the process has taken, in order.
func (l *Leadership) Seats() []trial.Seat { return l.seats }

type membership struct {
	commID       string
	nodes, ranks int
	hasRankZero  bool
}

func (m membership) couldLieWithin(other membership) bool {
	hasNoMorePerNode := m.ranks*other.nodes <= other.ranks*m.nodes
	return m.nodes <= other.nodes && hasNoMorePerNode
}

// Seat returns the rank and the shape.
func (d Description) Seat() trial.Seat {
	return trial.Seat{Nodes: d.Nodes, Ranks: d.Ranks, Rank: d.Rank}
}

// Join notes that the process holds a rank of a communicator, and reports whether it leads now.
// A process may hold several ranks of one communicator, which join in any order.
func (l *Leadership) Join(d Description) bool {
	l.seats = append(l.seats, d.Seat())
	if len(l.Named) > 0 {
		return MayBe(l.Named, l.seats)
	}
	joined := membership{d.CommID, d.Nodes, d.Ranks, d.Rank == 0}
	if outer := slices.IndexFunc(l.outermost, joined.couldLieWithin); outer < 0 {
		l.outermost = slices.DeleteFunc(l.outermost, func(m membership) bool { return m.couldLieWithin(joined) })
		l.outermost = append(l.outermost, joined)
	} else if m := &l.outermost[outer]; m.commID == d.CommID && m.couldLieWithin(joined) {
		m.hasRankZero = m.hasRankZero || joined.hasRankZero
	}
	return !slices.ContainsFunc(l.outermost, func(m membership) bool { return !m.hasRankZero })
}
