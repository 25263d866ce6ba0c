package sweep

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
	"gotuner/match"
)

// A phase keeps verification from reusing the launches that suggested a rule.
type phase string

// The phases' names have six letters, which parseLogName relies on.
const (
	surveying phase = "survey"
	searching phase = "search"
	verifying phase = "verify"
)

// setAsidePrefix marks the log of a failure that no longer counts.
const setAsidePrefix = "retried-"

type logName struct {
	number    int // rises from launch to launch
	phase     phase
	benchmark int // its index in the plan
}

func (n logName) String() string {
	return fmt.Sprintf("%05d-%s-%d.log", n.number, n.phase, n.benchmark)
}

func parseLogName(text string) (name logName, ok bool) {
	_, err := fmt.Sscanf(text, "%d-%6s-%d.log", &name.number, &name.phase, &name.benchmark)
	return name, err == nil && name.String() == text
}

// A logged is a launch, as its log tells it. Whether it ran just now or on another day makes no difference.
type logged struct {
	logName
	*sweeplog.Log
	path string
	runs []*sample.Launch
}

func (l *logged) failed() bool { return l.Failure != nil }

// shape is the communicator's, as the plugin saw it.
func (l *logged) shape() match.Comm { return match.Comm{Nodes: l.Nodes, Ranks: l.Ranks} }

func (l *logged) hasWrongValues() bool {
	return slices.ContainsFunc(l.runs, (*sample.Launch).HasWrongValues)
}

// convictsCandidate reports whether the launch had wrong values, and only at sizes that were forced.
func (l *logged) convictsCandidate() bool {
	baselineIsWrong := func(s sample.Sample) bool { return s.Wrong && s.Candidate == sample.Baseline }
	return l.hasWrongValues() && !slices.ContainsFunc(l.runs, func(run *sample.Launch) bool {
		return slices.ContainsFunc(run.Samples, baselineIsWrong)
	})
}

// A history is a folder's launches, oldest first. All that a sweep does next follows from it, and so it can resume.
type history struct {
	launches   []*logged
	nextNumber int
	reader     benchlog.Reader
}

// readHistory reads a folder's logs. It sets aside the failures that no good launch followed, because the cluster
// may have been at fault.
func readHistory(f *folder) (*history, error) {
	entries, err := os.ReadDir(f.path(logsName))
	if err != nil {
		return nil, err
	}
	h := &history{nextNumber: 1}
	var names []logName
	for _, entry := range entries {
		text, wasSetAside := strings.CutPrefix(entry.Name(), setAsidePrefix)
		name, isLog := parseLogName(text)
		if !isLog {
			continue
		}
		h.nextNumber = max(h.nextNumber, name.number+1)
		if !wasSetAside {
			names = append(names, name)
		}
	}
	names, err = setAsideLastFailures(f, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, err := h.add(f, name); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func setAsideLastFailures(f *folder, names []logName) (kept []logName, err error) {
	for i, name := range slices.Backward(names) {
		l, err := readLaunch(f, name, &benchlog.Reader{})
		if err != nil {
			return nil, err
		}
		if !l.failed() || l.convictsCandidate() {
			return names[:i+1], nil
		}
		if err := os.Rename(l.path, f.path(logsName, setAsidePrefix+name.String())); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (h *history) add(f *folder, name logName) (*logged, error) {
	l, err := readLaunch(f, name, &h.reader)
	if err != nil {
		return nil, err
	}
	h.launches = append(h.launches, l)
	return l, nil
}

func readLaunch(f *folder, name logName, reader *benchlog.Reader) (*logged, error) {
	l := &logged{logName: name, path: f.path(logsName, name.String())}
	var err error
	if l.Log, err = readLog(l.path); err != nil {
		return nil, fmt.Errorf("read %s: %w", l.path, err)
	}
	reader.Visit = func(run *sample.Launch) { l.runs = append(l.runs, run) }
	if err := reader.Read(benchlog.Source{Path: l.path}); err != nil {
		return nil, err
	}
	// A launcher need not pass on the benchmark's exit status.
	if l.hasWrongValues() && !l.failed() {
		l.Failure = &sweeplog.Failure{Kind: sweeplog.Crashed, Message: "wrong values"}
	}
	return l, nil
}

func readLog(path string) (*sweeplog.Log, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	firstLine, rest, _ := strings.Cut(string(text), "\n")
	log := sweeplog.Begin(firstLine)
	if log == nil {
		return nil, errors.New("not a log of gotuner sweep")
	}
	for line := range strings.SplitSeq(rest, "\n") {
		log.ReadLine(line)
	}
	return log, log.Err()
}

// where returns the launches that pass a test.
func (h *history) where(test func(*logged) bool) (launches []*logged) {
	for _, l := range h.launches {
		if test(l) {
			launches = append(launches, l)
		}
	}
	return launches
}

// failedTwice returns the launches whose rules are to blame: they failed twice in a row, and others then ran well.
func (h *history) failedTwice() (launches []*logged) {
	for i := 1; i < len(h.launches); i++ {
		first, second := h.launches[i-1], h.launches[i]
		isRepeat := first.Rules == second.Rules && first.benchmark == second.benchmark && first.Split == second.Split
		clusterWorks := slices.ContainsFunc(h.launches[i+1:], func(l *logged) bool { return !l.failed() })
		if isRepeat && first.failed() && second.failed() && clusterWorks {
			launches = append(launches, second)
		}
	}
	return launches
}

// isToBlame reports whether a launch's rules made it fail.
func (h *history) isToBlame(l *logged) bool {
	return l.hasWrongValues() || slices.Contains(h.failedTwice(), l)
}

// calmRuns returns the runs of the launches that ended well, without those that were disturbed as a whole.
func calmRuns(launches []*logged) []*sample.Launch {
	var runs []*sample.Launch
	for _, l := range launches {
		if !l.failed() {
			runs = append(runs, l.runs...)
		}
	}
	return sample.Calm(runs)
}
