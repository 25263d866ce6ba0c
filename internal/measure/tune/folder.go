package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/jsonfile"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
)

// A folder holds the manifest, the latest results, and these:
//
//	live/        What the ranks share with their controller: their records, and the switches.
//	launches/N/  What a job printed, if this command launched it.
//	tunings/N/   One job's result, and the findings of each of its segments.
const (
	launchesName = "launches"
	TuningsName  = "tunings"

	findingsVersion = 1
)

func (o *Options) liveDir() string { return control.LiveDir(o.Dir) }

func (o *Options) launchDir(launch int) string {
	return filepath.Join(o.Dir, launchesName, fmt.Sprintf("%03d", launch))
}

func (o *Options) tuningDir(t *tuning) string {
	return filepath.Join(o.Dir, TuningsName, fmt.Sprint(t.Number))
}

func (o *Options) findingsPath(t *tuning, segment int) string {
	return filepath.Join(o.tuningDir(t), fmt.Sprintf("segment-%d.json", segment))
}

// relative returns the path of something in the live folder, as it stays valid if the folder is moved.
func (o *Options) relative(path string) string {
	inLive, _ := filepath.Rel(o.liveDir(), path) // both are absolute
	return filepath.Join(control.LiveName, inLive)
}

// openSession reads the manifest. The caller holds the folder's lease, and closes the session.
func openSession(o *Options, c *control.Controller) (*session, error) {
	s := &session{watcher: o.newWatcher(c), budget: experiment.NewBudget(o.Budget, o.World.Now)}
	var err error
	if s.folder, err = experiment.OpenFolder(o.Dir, format, &s.manifest); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.migrate(), s.manifest.validate()); err != nil {
		s.folder.Close()
		return nil, o.damaged(format.ManifestName, err)
	}
	return s, nil
}

func (o *Options) damaged(name string, cause error) error {
	return fmt.Errorf("%s in %s is damaged: %w; choose another --out", name, o.Dir, cause)
}

func (s *session) save() error {
	if t := s.current; t != nil {
		for _, l := range t.history {
			t.Segments[l.number-1] = l.entry
		}
	}
	return s.folder.Save()
}

func (s *session) countLaunch() (number int, err error) {
	s.manifest.Starts++
	return s.manifest.Starts, s.save()
}

// store keeps the findings of one of the present tuning's segments.
func (s *session) store(l *segment) error {
	if err := s.writeFindings(s.current, l); err != nil {
		return err
	}
	return s.save()
}

func (o *Options) writeFindings(t *tuning, l *segment) error {
	l.Version, l.IsSettled = findingsVersion, true
	text, err := json.Marshal(l.findings)
	if err != nil {
		return err
	}
	// A folder that was lost must not be made again, as it may be a mount point that ranks do not share.
	for _, dir := range []string{filepath.Dir(o.tuningDir(t)), o.tuningDir(t)} {
		_ = os.Mkdir(dir, 0o777) // the write meets any cause that matters
	}
	return renameio.WriteFile(o.findingsPath(t, l.number), text, 0o666)
}

// resumeOwnTuning takes up the latest that fits the options, without knowing the job. It refuses a folder that has only
// other requests.
func (s *session) resumeOwnTuning() error {
	m := &s.manifest
	for _, t := range slices.Backward(m.Tunings) {
		if t.Request.differenceFrom(s.Options) != "" {
			continue
		}
		if why := t.whyOutdated(s.Options); why != "" {
			fmt.Fprintf(s.Progress, "%s, so the tuning starts over.\n", why)
			m.remove(t)
			return nil
		}
		return s.resume(t)
	}
	if len(m.Tunings) == 0 {
		return nil
	}
	difference := m.Tunings[len(m.Tunings)-1].Request.differenceFrom(s.Options)
	if difference == otherSettings && s.Settings != nil {
		fmt.Fprintln(s.Progress, "Other settings have won, so the search for rules starts over.")
		m.remove(m.Tunings[len(m.Tunings)-1])
		return nil
	}
	return s.folder.RefuseOther("a tuning with " + difference)
}

// resume makes a tuning the present one, and reads its history unless it has a verdict.
func (s *session) resume(t *tuning) error {
	s.manifest.remove(t)
	s.manifest.Tunings, s.current = append(s.manifest.Tunings, t), t
	if t.hasVerdictFor(s.Options) && !s.ObserveOnly {
		return nil
	}
	return s.readHistory()
}

func (s *session) readHistory() error {
	t := s.current
	for _, e := range t.Segments[len(t.history):] {
		l := &segment{entry: e, number: len(t.history) + 1}
		t.history = append(t.history, l)
		read := s.load
		if !e.IsSettled {
			read = s.settle
		}
		if err := read(l); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) load(l *segment) error {
	path := s.findingsPath(s.current, l.number)
	err := jsonfile.ReadVersioned(path, findingsVersion, &l.findings)
	if err := cmp.Or(err, l.validate(s.current.Observation)); err != nil {
		return s.damaged(filepath.Base(path), err)
	}
	return nil
}

func (l *segment) validate(seen *observation) error {
	named := slices.Concat(l.Unfinished, l.Due)
	for _, step := range slices.Concat(l.Steps, l.FirstUses) {
		named = slices.AppendSeq(slices.AppendSeq(named, maps.Keys(step.Exposure)), maps.Keys(step.Kernels))
	}
	for _, c := range named {
		isKnown := c.class >= 0 && c.class < len(seen.Classes) && c.number >= 0 &&
			c.number <= len(seen.Classes[c.class].choices())
		if l.Phase == searching && !isKnown {
			return errors.New("it names a candidate that the job does not have")
		}
	}
	return nil
}

// settle finds what a segment showed whose controller could not wait for its records, or died.
func (s *session) settle(l *segment) error {
	if l.Trace != "" {
		path := filepath.Join(filepath.Dir(s.liveDir()), l.Trace)
		folder := s.World.Open(filepath.Dir(filepath.Dir(path)))
		log := &processLog{source: folder.Follow(path), steps: newStepLog(s.current.Observation, l.Stage)}
		if log.readOn(); log.process != nil {
			s.readPast(l, log, control.JobOf(folder, log.process.ID()))
		}
	}
	l.Ending.Kind = cmp.Or(l.Ending.Kind, Interrupted)
	return s.store(l)
}

func (s *session) readPast(l *segment, log *processLog, ranks []*trace.File) {
	own := log.process.Comms[0]
	mayStillRun := !own.HasEnded() && own.Written > trace.HostTimeOf(s.World.Now().Add(-longestStatePause))
	if l.Ending.Kind == "" && !mayStillRun {
		l.Ending = endingOfRanks(ranks)
	}
	if evidence := control.Weigh(ranks, own.Pin); evidence.Conflict == nil {
		l.read(log.steps, evidence.Until())
	}
}

// longestStatePause is longer than a timed process waits between two states.
const longestStatePause = 3 * time.Second

// dropTuning forgets the present one. Its files stay.
func (s *session) dropTuning() {
	s.manifest.remove(s.current)
	s.current = nil
}

// placeResult says where a result's files belong. The folder's own rule file is the latest that was proven.
func (s *session) placeResult(result *report.Tuning) error {
	t := s.current
	if t != nil {
		result.OwnDir = s.tuningDir(t)
	}
	proven := s.manifest.latestProven()
	isLatest := proven == nil || proven == t || result.Verdict == estimate.FoundRules && result.StoredAt.IsZero()
	switch {
	case result.RuleFile == "" || s.leavesVerdict:
	case isLatest:
		path, warnings, err := s.folder.Place(experiment.RuleFileName, result.RuleFile)
		if err != nil {
			return err
		}
		s.manifest.BaseTuner = s.BaseTuner
		result.RulesPath, result.Warnings = path, append(result.Warnings, warnings...)
	case t != nil:
		result.RulesPath = filepath.Join(result.OwnDir, experiment.RuleFileName)
	}
	return s.save()
}
