// Package sweep runs nccl-tests through the user's launcher to find rules, and verifies them on fresh launches.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
)

// Options is a plan, and how hard to work on it. All but the plan may change when a sweep resumes.
type Options struct {
	Plan
	Dir      string
	Channels []uint8 // to try besides NCCL's own count
	Repeats  int     // the most launches for one candidate
	MinGain  float64
	Timeout  time.Duration // for one launch
	Budget   time.Duration // for this run; 0 for none
	Workload *stats.Summary
	Progress io.Writer
	// Run is launch.Run, or a simulation of it.
	Run func(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error
}

// An Outcome is a finished sweep.
type Outcome struct {
	*optimize.Result
	Inventory *benchlog.Inventory

	SearchLaunches, VerifyLaunches int
	GridLaunches                   int // what launching every offered candidate Repeats times would have taken
}

type sweeper struct {
	*Options
	folder   *folder
	reader   benchlog.Reader
	clock    clock
	races    []*race
	launches int
	reserved int // launches that the budget must leave for verification
	toVerify int // launches of verification still to come, at most
	warnings []string

	failedInARow int
	incomplete   bool
}

// Commands returns the launches that can be known beforehand: the default's and each candidate's first.
func Commands(options *Options) (commands [][]string) {
	for _, track := range options.Tracks {
		r := newRace(track, options)
		for _, h := range append([]heat{r.defaultHeat()}, r.screening(func(config.Choice, *sizeState) bool { return true })...) {
			commands = append(commands, options.command(track, track.rulesFor(h.choices)))
		}
	}
	return commands
}

// Run searches, optimizes and verifies. It takes the launches that the folder already holds instead of running them again.
func Run(ctx context.Context, options *Options) (*Outcome, error) {
	folder, err := openFolder(options.Dir, options.Plan)
	if err != nil {
		return nil, err
	}
	defer folder.close()
	s := &sweeper{Options: options, folder: folder, reserved: 2 * verifyRounds * len(options.Tracks)}
	if s.toVerify = s.reserved; options.Budget > 0 {
		s.clock.budget, s.clock.deadline = options.Budget, time.Now().Add(options.Budget)
	}
	for _, track := range options.Tracks {
		s.races = append(s.races, newRace(track, options))
	}

	var measured optimize.Dataset
	if err := s.endPhase(searching, s.search(ctx, &measured)); err != nil {
		return nil, err
	}
	how := optimize.Options{MinGain: options.MinGain, Sweep: true}
	result, err := optimize.Optimize(&measured, how)
	switch {
	case err != nil && s.warnings != nil:
		return nil, errors.New(s.warnings[len(s.warnings)-1])
	case err != nil:
		s.reader.Print(options.Progress)
		return nil, errors.New("no launch gave usable rows")
	}
	outcome := &Outcome{Result: result, Inventory: &s.reader.Inventory, SearchLaunches: s.launches}
	for _, r := range s.races {
		outcome.GridLaunches += r.gridLaunches()
	}

	var fresh optimize.Dataset
	s.races, s.reserved = nil, 0
	if err := s.endPhase(verifying, s.verify(ctx, result, &fresh)); err != nil {
		return nil, err
	}
	result.Verify(&fresh, how)
	if result.Incomplete = s.incomplete; s.incomplete && len(result.Rules) == 0 {
		return nil, errors.New("the time budget ran out before any rule was verified; the same command goes on from here")
	}
	if options.Workload != nil {
		weigh(result, options.Workload)
	}
	result.Warnings, outcome.VerifyLaunches = append(s.warnings, result.Warnings...), s.launches-outcome.SearchLaunches
	return outcome, nil
}

func (s *sweeper) endPhase(p phase, err error) error {
	if errors.Is(err, errOutOfTime) {
		s.incomplete = true
		s.warnings = append(s.warnings, fmt.Sprintf("the time budget cut the %s phase short; the same command goes on from here", p))
		return nil
	}
	return err
}

// search takes the tracks in turn, a round each, so that a budget is shared among them.
func (s *sweeper) search(ctx context.Context, measured *optimize.Dataset) error {
	for running := true; running; {
		running = false
		for track, r := range s.races {
			for _, h := range r.nextRound() {
				running = true
				if err := s.runHeat(ctx, track, h, measured); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *sweeper) runHeat(ctx context.Context, track int, h heat, measured *optimize.Dataset) error {
	r := s.races[track]
	r.launches++
	o, err := s.measure(ctx, searching, track, h.name, r.track.rulesFor(h.choices))
	if err != nil {
		return err
	}
	for _, run := range o.runs {
		r.record(run)
		measured.Add(run)
	}
	if s.failedInARow++; o.Failure == "" {
		s.failedInARow = 0
	}
	isDefault := !slices.ContainsFunc(h.choices, func(c config.Choice) bool { return c != benchlog.Default })
	switch {
	case o.Failure == "":
		return nil
	case isDefault && o.hasWrongValues():
		return o.explain("WRONG VALUES with nothing forced, so the cluster is at fault")
	case isDefault && r.launches == 1, isDefault && s.failedInARow > 1:
		return o.defaultFails(r.track)
	case h.only != nil:
		r.dropped[*h.only] = true
		s.warnings = append(s.warnings, fmt.Sprintf("dropped %s for %s: %s; see %s", h.name, r.track, o.Failure, o.path))
	default:
		s.warnings = append(s.warnings, fmt.Sprintf("a launch of the %s for %s failed: %s; see %s", h.name, r.track, o.Failure, o.path))
	}
	// If the default fails too, it is the cluster, and dropping every candidate would pass for a result.
	if !o.hasWrongValues() {
		return s.runHeat(ctx, track, r.defaultHeat(), measured)
	}
	return nil
}

func (s *sweeper) showProgress(what string) {
	s.launches++
	left := s.toVerify
	for _, r := range s.races {
		left += r.launchesLeft()
	}
	if s.clock.launches > 0 {
		what += fmt.Sprintf("; about %s left", s.clock.left(left))
	}
	fmt.Fprintf(s.Progress, "[%d/%d] %s\n", s.launches, s.launches+left, what)
}
