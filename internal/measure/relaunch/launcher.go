package relaunch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/control/desk"
	"gotuner/internal/job/settings"
	"gotuner/internal/launch"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/tune"
	"gotuner/internal/text/safetext"
)

const caution = `The job will be launched many times, so keep its checkpoints and logs apart from a real run's.
Other algorithms round differently, and other settings can take more GPU memory.
`

// A start is one launch, as a source is to make it.
type start struct {
	number int
	dir    string
	// rules are the whole policy, and variables are KEY=value.
	rules, variables []string
	byName           bool
	// seen is nil in the survey itself.
	seen *survey
	// slowest is the longest of the launches that ended well, or 0.
	slowest time.Duration
	allowed experiment.Allowance
}

// A reading is what a source got from a launch.
type reading struct {
	time, resolution float64
	guards           []float64
	health           health
	failure          string // for people
	tail             launch.Tail
	ranks            []rank
	// traffic is needed only from the survey.
	traffic traffic
}

// A rank is what one said of itself, on one of its communicators.
type rank struct {
	host      string
	variables map[string]string
}

// A source makes a launch and reads its figure. It returns an error if the launch says nothing of its changes.
type source func(ctx context.Context, next start) (reading, error)

// A launcher starts the job, and keeps what each launch showed.
type launcher struct {
	*Options
	source   source
	folder   *experiment.Folder
	manifest manifest
	desk     *desk.Desk
	// latest is nil until this run has launched the job.
	latest *reading
}

func treatmentOf(all []change, changes mix) (t experiment.Treatment) {
	for _, i := range changes {
		file, _ := config.Parse("", []byte(strings.Join(all[i].Rules, "\n"))) // the lines were written from rules
		t.Rules = append(t.Rules, file.Rules...)
		if all[i].Setting != "" {
			t.Settings = append(t.Settings, all[i].Setting)
		}
	}
	return t
}

// policyOf returns the lines of a treatment's rule file, and how many of them are not the baseline's.
func (o *Options) policyOf(t experiment.Treatment) (lines []string, own int) {
	lines = config.Lines(t.Rules)
	if o.Given != nil && lines != nil {
		return lines, len(lines)
	}
	return append(lines, o.Baseline.Lines...), len(lines)
}

func (s *launcher) Launch(
	ctx context.Context, o order, allowed experiment.Allowance, earlier []*launchResult,
) (*launchResult, error) {
	next, err := s.prepare(o, allowed, earlier)
	if err != nil {
		return nil, err
	}
	if s.latest == nil {
		fmt.Fprint(s.Progress, caution)
	}
	name := "the baseline"
	if len(o.Task.Mix) > 0 {
		name = nameMix(next.seen.Changes, o.Task.Mix)
	}
	fmt.Fprintf(s.Progress, "Launch %d, of the %s: %s.\n", next.number, o.Task.Phase, name)
	s.reportLaunch(o, next, name)
	began := time.Now()
	got, err := s.source(ctx, next)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w; the same command goes on from here", experiment.ErrInterrupted)
	}
	if err != nil {
		return nil, err
	}
	s.latest = &got
	l := &launchResult{task: o.Task, Number: next.number, Took: time.Since(began), Failure: got.failure}
	l.outputPath, l.Health = filepath.Join(next.dir, tune.OutputName), &got.health
	if l.Failure == "" && l.Mix != nil {
		l.Failure = got.health.faultAgainst(earlier)
		l.IsBroken = l.Failure != ""
	}
	if l.Failure == "" {
		l.Time, l.Resolution, l.Guards = got.time, got.resolution, got.guards
		fmt.Fprintf(s.Progress, "  %s\n", report.LaunchFigure(s.figureOf(l.Time), s.Metric == nil))
	} else {
		l.Tail = got.tail
		fmt.Fprintf(s.Progress, "  It FAILED: %s; see %s\n", l.Failure, l.outputPath)
	}
	if next.seen != nil {
		if l.Overridden, err = s.checkRanks(l, got); err != nil {
			return nil, err
		}
	}
	s.manifest.Launches, s.manifest.JudgedAt = append(s.manifest.Launches, l), time.Time{}
	return l, s.folder.Save()
}

func (s *launcher) reportLaunch(o order, next start, name string) {
	phases := map[phase]desk.Phase{surveying: desk.Observing, searching: desk.Searching, confirming: desk.Confirming}
	if s.OnReport != nil && next.seen != nil {
		interim := s.describe()
		interim.InProgress = fmt.Sprintf("Launch %d, of the %s, is running.", next.number, o.Task.Phase)
		st := s.study(s.manifest.Launches)
		st.addChanges(interim, st.believe(), nil)
		s.OnReport(interim)
	}
	s.desk.Update(func(status *desk.Status) {
		status.Progress = desk.Progress{Phase: phases[o.Task.Phase], OnTrial: []string{name}}
		status.Activity, status.IsLaunching = fmt.Sprintf("Waiting for launch %d to end", next.number), true
	})
}

func (s *launcher) prepare(o order, allowed experiment.Allowance, earlier []*launchResult) (start, error) {
	next := start{number: len(earlier) + 1, byName: s.manifest.ByName, seen: s.manifest.Survey, allowed: allowed}
	next.rules, _ = s.policyOf(o.Treatment)
	next.variables = append(slices.Clone(o.Settings), settings.Survey.Key+"="+strings.Join(s.surveyedKeys(), ","))
	for _, l := range earlier {
		if l.Failure == "" {
			next.slowest = max(next.slowest, l.Took)
		}
	}
	var err error
	if next.dir, err = filepath.Abs(s.launchDir(next.number)); err != nil {
		return next, err
	}
	// A launch that was interrupted has left a folder that the manifest does not list.
	if err := os.RemoveAll(next.dir); err != nil {
		return next, err
	}
	return next, os.MkdirAll(next.dir, 0o777)
}

func nameMix(all []change, changes mix) string {
	var names []string
	for _, i := range changes {
		names = append(names, all[i].Name)
	}
	return safetext.Printable(strings.Join(names, "; "))
}

// figureOf undoes what makes a figure a time. The step's is in seconds.
func (o *Options) figureOf(time float64) float64 {
	if o.Metric != nil && o.Metric.Maximize {
		return 1 / time
	}
	return time
}
