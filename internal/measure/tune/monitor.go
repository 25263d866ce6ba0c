package tune

import (
	"cmp"
	"slices"
	"time"

	"gotuner/internal/job/trace"
)

// A monitor reads a running launch, and says when it may end. That is once it has enough steps, and the records of all
// ranks cover them. Until it has enough, only the timed processes are read.
type monitor struct {
	book      *logbook
	hasEnough func(l *launchResult) bool
	waiting   waiting
	// lastStep, unless it is 0, is that after which the plan has run out of its schedules.
	lastStep int

	// wanted is the time that the evidence must reach, from when there are enough steps.
	wanted trace.HostTime
	// provenUntil is how far it did reach, and hasGivenUp says that it fell short.
	provenUntil trace.HostTime
	hasGivenUp  bool
}

// poll returns a number that changes while the job gets on, and whether the launch may end.
func (m *monitor) poll() (progress uint64, mayEnd bool) {
	if m.wanted == 0 {
		m.book.readOn()
		for _, file := range m.book.timedFiles() {
			progress += file.Progress + uint64(len(file.Ops))
		}
		if progress == 0 || !m.mayEnd(m.book.glance()) {
			m.waiting.since = time.Time{}
			return progress, false
		}
		leader := m.book.leaders[len(m.book.leaders)-1]
		m.wanted = max(m.book.latestCall(), trace.HostTimeOf(leader.Created()))
		m.waiting.since = cmp.Or(m.waiting.since, time.Now())
	}
	// The wait has a limit of its own, so it counts as progress.
	return uint64(time.Since(m.waiting.since)), m.isCovered()
}

func (m *monitor) mayEnd(l *launchResult) bool {
	return m.hasEnough(l) || l.Phase != observing && l.isFull || m.lastStep > 0 && l.allSteps > m.lastStep
}

// complete adds what the monitor knows to an ending.
func (m *monitor) complete(ending Ending) Ending {
	ending.ProvenUntil = m.provenUntil
	if m.hasGivenUp && ending.Kind == Enough {
		ending.Kind = Unproven
	}
	return ending
}

func (m *monitor) isCovered() bool {
	files, _ := m.book.records.Outlines() // concluding the launch reports the error
	proof := weighEvidence(files, m.book.blank.pin)
	leader := m.book.leaders[len(m.book.leaders)-1]
	until := proof.shortest(leader.Created()).until
	switch {
	case proof.conflict != nil && proof.findSilence() == nil:
		return true
	case proof.conflict == nil && until > m.wanted:
		if slices.ContainsFunc(leader.Comms, func(f *trace.File) bool { return f.Leads }) {
			m.provenUntil = until
			return true
		}
		m.wanted = 0 // the log of the timed process is late
	}
	m.waiting.mention()
	m.hasGivenUp = time.Since(m.waiting.since) >= m.waiting.patience
	return m.hasGivenUp
}
