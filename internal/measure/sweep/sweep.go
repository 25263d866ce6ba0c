// Package sweep runs nccl-tests through the user's launcher to find rules, and verifies them on fresh launches.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gotuner/internal/job/stats"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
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

	// Run and Now are launch.Run and time.Now, or a simulation of them.
	Run func(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error
	Now func() time.Time
}

// An Outcome is a finished sweep.
type Outcome struct {
	*optimize.Result
	Inventory *benchlog.Inventory

	SearchLaunches, VerifyLaunches int
	GridLaunches                   int // what launching every offered candidate Repeats times would have taken
}

// A sweep is the state of one call of Run.
type sweep struct {
	*Options
	folder       *folder
	reader       benchlog.Reader
	budget       *budget
	planners     []*planner
	channels     sample.Channels // of the communicator, if they were counted
	pluginByName bool            // NCCL did not load the plugin by its path
	launches     int
	reserved     int // launches that the budget must leave for verification
	toVerify     int // launches of verification still to come, at most
	warnings     []string

	failuresInARow int
	incomplete     bool
}

// Commands returns the launches that can be known beforehand: the baseline's and each candidate's first.
func Commands(options *Options) (commands [][]string) {
	for _, b := range options.Benchmarks {
		p := newPlanner(b, options)
		first := p.firstLineups(func(sample.Candidate, int) bool { return true })
		for _, l := range append([]lineup{p.baselineLineup()}, first...) {
			commands = append(commands, options.command(b, b.rulesFor(l.candidates), launchStyle{}))
		}
	}
	return commands
}

// Run searches and verifies. It takes the launches that the folder already holds instead of running them again.
func Run(ctx context.Context, options *Options) (*Outcome, error) {
	folder, err := openFolder(options.Dir, options.Plan)
	if err != nil {
		return nil, err
	}
	defer folder.close()
	s := &sweep{Options: options, folder: folder, budget: newBudget(options.Budget, options.Now)}
	s.reserved = 2 * verifyRounds * len(options.Benchmarks)
	s.toVerify = s.reserved
	for _, b := range options.Benchmarks {
		s.planners = append(s.planners, newPlanner(b, options))
	}
	return s.run(ctx)
}

func (s *sweep) run(ctx context.Context) (*Outcome, error) {
	if err := s.endPhase(surveying, s.countChannels(ctx)); err != nil {
		return nil, err
	}
	samples, err := s.search(ctx)
	if err := s.endPhase(searching, err); err != nil {
		return nil, err
	}
	how := optimize.Options{MinGain: s.MinGain, Sweep: true, Channels: s.channels}
	findings, err := optimize.Search(samples, how)
	switch {
	case err != nil && s.warnings != nil:
		return nil, errors.New(s.warnings[len(s.warnings)-1])
	case err != nil:
		s.reader.Print(s.Progress)
		return nil, errors.New("no launch gave usable rows")
	}
	outcome := &Outcome{Inventory: &s.reader.Inventory, SearchLaunches: s.launches}
	for _, p := range s.planners {
		outcome.GridLaunches += p.gridLaunches()
	}

	s.planners = nil
	s.reserved = 0
	rules, fresh, err := s.measureAfresh(ctx, findings.Rules())
	if err := s.endPhase(verifying, err); err != nil {
		return nil, err
	}
	rules, dropped := optimize.Verify(rules, fresh, how)
	if s.incomplete && len(rules) == 0 {
		return nil, errors.New("the time budget ran out before any rule was verified; " +
			"the same command goes on from here")
	}
	outcome.VerifyLaunches = s.launches - outcome.SearchLaunches
	outcome.Result = optimize.Summarize(findings, rules, fresh)
	outcome.Incomplete = s.incomplete
	outcome.Warnings = append(append(s.warnings, outcome.Warnings...), dropped...)
	if s.Workload != nil {
		weigh(outcome.Result, s.Workload)
	}
	return outcome, nil
}

func (s *sweep) endPhase(p phase, err error) error {
	if errors.Is(err, errOutOfTime) {
		s.incomplete = true
		s.warnf("the time budget cut the %s phase short; the same command goes on from here", p)
		return nil
	}
	return err
}

func (s *sweep) warnf(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *sweep) showProgress(what string) {
	s.launches++
	left := s.toVerify
	for _, p := range s.planners {
		left += p.launchesLeft()
	}
	if s.budget.launches > 0 {
		what += fmt.Sprintf("; about %s left", s.budget.timeFor(left))
	}
	fmt.Fprintf(s.Progress, "[%d/%d] %s\n", s.launches, s.launches+left, what)
}
