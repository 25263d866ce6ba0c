package trace

// A Leadership works out File.Leads for one process. The zero value is ready.
type Leadership struct {
	hasRankZero map[uint64]bool // by communicator
	followed    int             // how many of those are false
}

// Join notes that the process holds a rank of a communicator, and reports whether that rank's file leads.
// A process may hold several ranks of one communicator, which join in any order.
func (l *Leadership) Join(commID uint64, rank int) bool {
	if l.hasRankZero == nil {
		l.hasRankZero = map[uint64]bool{}
	}
	hadRankZero, known := l.hasRankZero[commID]
	switch {
	case !known && rank != 0:
		l.followed++
	case known && !hadRankZero && rank == 0:
		l.followed--
	}
	l.hasRankZero[commID] = hadRankZero || rank == 0
	return rank == 0 && l.followed == 0
}
