package trace

import "slices"

// A Leadership works out whether a process leads, which few of a job's processes do. Ranks exchange nothing, so it goes
// by the communicators that it has joined. It leads if it holds rank 0 of each that could not lie within another.
// If one of them has all ranks, that leaves one process. The zero value is ready.
type Leadership struct {
	outermost []membership
}

type membership struct {
	commID       string
	nodes, ranks int
	hasRankZero  bool
}

func (m membership) couldLieWithin(other membership) bool {
	hasNoMorePerNode := m.ranks*other.nodes <= other.ranks*m.nodes
	return m.nodes <= other.nodes && hasNoMorePerNode
}

// Join notes that the process holds a rank of a communicator, and reports whether it leads now.
// A process may hold several ranks of one communicator, which join in any order.
func (l *Leadership) Join(d Description) bool {
	joined := membership{d.CommID, d.Nodes, d.Ranks, d.Rank == 0}
	if outer := slices.IndexFunc(l.outermost, joined.couldLieWithin); outer < 0 {
		l.outermost = slices.DeleteFunc(l.outermost, func(m membership) bool { return m.couldLieWithin(joined) })
		l.outermost = append(l.outermost, joined)
	} else if m := &l.outermost[outer]; m.commID == d.CommID && m.couldLieWithin(joined) {
		m.hasRankZero = m.hasRankZero || joined.hasRankZero
	}
	return !slices.ContainsFunc(l.outermost, func(m membership) bool { return !m.hasRankZero })
}

// WouldLead reports whether the process of some files, in the order of their joining, leads unless it is told
// otherwise.
func WouldLead(files []*File) (leads bool) {
	var leadership Leadership
	for _, file := range files {
		leads = leadership.Join(file.Description)
	}
	return leads
}
