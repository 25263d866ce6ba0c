package sweep

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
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

func (s *launcher) logPath(name logName) string { return s.folder.Path(logsName, name.String()) }

// readLogs sets aside the failures that no good launch followed, because the cluster may have been at fault.
func (s *launcher) readLogs() (launches []*launchLog, err error) {
	if err := os.MkdirAll(s.folder.Path(logsName), 0o777); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.folder.Path(logsName))
	if err != nil {
		return nil, err
	}
	var names []logName
	for _, entry := range entries {
		text, wasSetAside := strings.CutPrefix(entry.Name(), setAsidePrefix)
		name, isLog := parseLogName(text)
		if !isLog {
			continue
		}
		s.nextNumber = max(s.nextNumber, name.number+1)
		if !wasSetAside {
			names = append(names, name)
		}
	}
	if names, err = s.setAsideLastFailures(names); err != nil {
		return nil, err
	}
	for _, name := range names {
		l, err := readLaunch(s.logPath(name), name, &s.reader)
		if err != nil {
			return nil, err
		}
		launches = append(launches, l)
	}
	return launches, nil
}

func (s *launcher) setAsideLastFailures(names []logName) (kept []logName, err error) {
	for i, name := range slices.Backward(names) {
		l, err := readLaunch(s.logPath(name), name, &benchlog.Reader{})
		if err != nil {
			return nil, err
		}
		if !l.failed() || l.convictsCandidate() {
			return names[:i+1], nil
		}
		if err := os.Rename(l.path, s.folder.Path(logsName, setAsidePrefix+name.String())); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// storeLog writes a launch's log whole or not at all, and reads it as a later run would.
func (s *launcher) storeLog(t task, contents []byte) (*launchLog, error) {
	name := logName{s.nextNumber, t.phase, t.benchmark}
	s.nextNumber++
	err := renameio.WriteFile(s.logPath(name), contents, 0o666, renameio.WithTempDir(s.folder.Path(logsName)))
	if err != nil {
		return nil, err
	}
	return readLaunch(s.logPath(name), name, &s.reader)
}

func readLaunch(path string, name logName, reader *benchlog.Reader) (*launchLog, error) {
	l := &launchLog{logName: name, path: path}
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
