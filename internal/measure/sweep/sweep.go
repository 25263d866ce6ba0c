// Package sweep runs nccl-tests through the user's launcher to find rules, and verifies them on fresh launches.
//
// Every launch leaves a log in the sweep's folder, and the sweep decides each next launch from those logs alone
// (history.go). The search (search.go) asks package optimize what they prove, and has a planner launch what is still
// in doubt (planner.go). The verification then runs the rules against the baseline (verify.go). For a job's workload,
// all this happens on each shape that can be cut from the allocation (shapes.go).
//
// An audit (audit.go) uses the same launches to judge the rules of any file.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gotuner/config"
	"gotuner/internal/job/stats"
	"gotuner/internal/launch"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/report"
	"gotuner/internal/measure/sample"
	"gotuner/match"
)

// Options is a plan, and how hard to work on it. All but the plan may change when a sweep resumes.
type Options struct {
	Plan
	Dir      string
	Channels []uint8 // to try besides NCCL's own count
	Repeats  int     // the most launches that count for one candidate; 0 if the user set no limit
	MinGain  float64
	Timeout  time.Duration // for one launch
	Budget   time.Duration // for this run; 0 for none
	Workload *stats.Summary
	// CommandFor returns the command that sweeps a shape of the workload elsewhere.
	CommandFor func(shape match.Comm) string
	Progress   io.Writer

	// Run and Now are launch.RunAfterQueue and time.Now, or a simulation of them.
	Run func(ctx context.Context, argv []string, timeout time.Duration, stdout, stderr io.Writer) error
	Now func() time.Time
}

// An Outcome is the end of one run of a sweep.
type Outcome struct {
	*optimize.Result
	Inventory *benchlog.Inventory
	// RulesPath is where the rule file belongs, or "" if the sweep was cut short before it had a result.
	RulesPath string

	SearchLaunches, VerifyLaunches int
	GridLaunches                   int // what launching every offered candidate again and again would have taken
}

// A sweep is the state of one call of Run.
type sweep struct {
	*Options
	folder  *folder
	history *history
	budget  *budget

	workloadShapes    []match.Comm
	cuts              cuts
	pluginByName      bool // NCCL did not load the plugin by its path
	hasCheckedCluster bool
	launchesLeft      int         // an estimate, with the launch in progress
	tail              launch.Tail // of the latest launch's output

	warnings   []string
	doubts     []optimize.Doubt
	incomplete bool
}

// Commands returns the launches that can be known beforehand: the baseline's and each candidate's first.
// For a workload it takes the allocation to be like the job's.
func Commands(options *Options) (commands [][]string) {
	allocation := smallestAllocation(options.shapes())
	for _, b := range options.Benchmarks {
		var style launchStyle
		if splits := splitsFor(b.shape(), allocation, options.RanksPerProcess()); splits != nil {
			style.split = splits[0]
		}
		for _, candidate := range slices.Concat([]sample.Candidate{sample.Baseline}, b.candidates(options.Channels)) {
			everywhere := slices.Repeat(lineup{candidate}, len(b.sizes()))
			commands = append(commands, options.command(b, b.rulesFor(everywhere), style))
		}
	}
	return commands
}

// Run searches and verifies. It goes on from the launches that the folder already holds.
func Run(ctx context.Context, options *Options) (*Outcome, error) {
	s, err := open(options)
	if err != nil {
		return nil, err
	}
	defer s.folder.close()
	outcome, err := s.run(ctx)
	if errors.Is(err, errInterrupted) {
		return nil, fmt.Errorf("%w; the same command resumes the sweep", err)
	}
	return outcome, err
}

// open locks and reads a folder, which the caller must close.
func open(options *Options) (*sweep, error) {
	folder, err := lockFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	s := &sweep{Options: options, folder: folder, budget: newBudget(options.Budget, options.Now)}
	s.workloadShapes = s.shapes()
	if err := s.resume(); err != nil {
		folder.close()
		return nil, err
	}
	s.adviseOnQueue()
	return s, nil
}

func (s *sweep) resume() (err error) {
	if err := s.folder.readManifest(); err != nil {
		return err
	}
	if s.history, err = readHistory(s.folder); err != nil {
		return err
	}
	if stored := s.folder.manifest.Benchmarks; s.Workload != nil && s.history.launches != nil &&
		isPooledPlanOf(s.Workload, stored) {
		s.Benchmarks = stored
	}
	if err := s.folder.claim(s.Plan, s.history.launches != nil); err != nil {
		return err
	}
	for _, l := range s.history.launches {
		if l.benchmark < 0 || l.benchmark >= len(s.Benchmarks) || l.phase == searching && !s.fitsPlan(l) {
			return fmt.Errorf("%s does not belong to this sweep; remove it, or choose another --out", l.path)
		}
		s.budget.learnFrom(l)
	}
	s.showStored()
	return nil
}

func (s *sweep) fitsPlan(l *logged) bool {
	b, candidates := s.Benchmarks[l.benchmark], lineupOf(l)
	return len(candidates) == len(b.sizes()) && inline(b.rulesFor(candidates)) == l.Rules
}

// counts reports whether a launch was made since its benchmark last ended inconclusive.
func (s *sweep) counts(l *logged) bool {
	return l.number >= s.folder.manifest.MeasuredFrom[l.benchmark]
}

func (s *sweep) run(ctx context.Context) (*Outcome, error) {
	state, err := s.searchToTheEnd(ctx)
	if err != nil {
		return nil, err
	}
	s.budget.reserved = 0
	v, err := s.verify(ctx, state.findings.Rules())
	if err := s.endPhase(verifying, err); err != nil {
		return nil, err
	}
	held := v.conclude()
	s.doubtSearch(state)
	if !s.incomplete || held != nil {
		if err := s.checkStoredResult(ctx); err != nil {
			return nil, err
		}
	}
	s.warnOfHosts()

	result := optimize.Summarize(state.findings, &optimize.Review{Rules: held, Fresh: v.fresh, Doubts: s.doubts})
	result.Incomplete = s.incomplete
	result.MissingBenchmarks = s.Missing
	result.BaseTunerSetting = s.BaseTuner
	if s.Workload != nil {
		weigh(result, s.Workload)
		result.Unswept = s.unsweptShapes()
	}
	outcome := &Outcome{Result: result, Inventory: &s.history.reader.Inventory, VerifyLaunches: len(v.launches)}
	outcome.SearchLaunches = len(s.history.where(func(l *logged) bool { return l.phase == searching && s.counts(l) }))
	for _, p := range state.planners {
		outcome.GridLaunches += p.gridLaunches(cmp.Or(s.Repeats, DefaultRepeats))
	}
	return outcome, s.save(outcome)
}

// searchToTheEnd returns a state that has findings, or else an error.
func (s *sweep) searchToTheEnd(ctx context.Context) (*searchState, error) {
	if err := s.endPhase(surveying, s.surveyCluster(ctx)); err != nil {
		return nil, err
	}
	for _, b := range s.Benchmarks {
		if s.cuts.canMeasure(b) {
			s.budget.reserved += 2 * verifyRepeats
		}
	}
	state, err := s.search(ctx)
	if err := s.endPhase(searching, err); err != nil {
		return nil, err
	}
	switch {
	case state.findings != nil:
		return s.withEarlierRuns(state)
	case s.incomplete:
		return nil, errors.New("the time budget ran out before any launch had ended well; the same command goes on")
	case state.planners == nil:
		return nil, cmp.Or(s.checkStoredResult(ctx), nothingToSweep(s.unsweptShapes()))
	}
	s.history.reader.Print(s.Progress)
	return nil, errors.New("no launch gave usable rows")
}

// endPhase returns the errors that end the sweep. After the others it has a result, though an incomplete one.
func (s *sweep) endPhase(p phase, err error) error {
	var cause string
	failure, baselineFails := errors.AsType[*baselineError](err)
	switch {
	case errors.Is(err, errOutOfTime):
		cause = fmt.Sprintf("the time budget cut the %s phase short", p)
	case baselineFails && p == verifying:
		cause = "the verification stopped, because " + failure.summary()
	default:
		return err
	}
	s.incomplete = true
	s.warnf("%s; the same command goes on from here", cause)
	s.doubts = append(s.doubts, optimize.Doubt{
		Collective: config.AnyCollective,
		Reason:     fmt.Sprintf("No rule was verified: %s.", cause),
		NextStep:   "Run the same command again, which goes on from here.",
	})
	return nil
}

// save prepares the folder for the rule file, and for the next run of the command.
func (s *sweep) save(outcome *Outcome) (err error) {
	if !s.incomplete || outcome.Verdict == optimize.FoundRules {
		if outcome.RulesPath, err = s.placeRuleFile(report.RuleFile(outcome.Result)); err != nil {
			return err
		}
	}
	outcome.Warnings = slices.Concat(s.warnings, outcome.Warnings)
	for i, b := range s.Benchmarks {
		if !s.incomplete && s.cuts.canMeasure(b) && !isConcluded(outcome.Result, b) {
			s.folder.manifest.MeasuredFrom[i] = s.history.nextNumber
		}
	}
	return s.folder.writeManifest()
}

// isConcluded reports whether a benchmark's target has a rule, or was measured and has no gain in any setup.
func isConcluded(result *optimize.Result, b Benchmark) bool {
	var verdicts []optimize.Verdict
	for _, setup := range result.Setups {
		if b.measures(setup.Setup.Target()) {
			verdicts = append(verdicts, setup.Verdict)
		}
	}
	if slices.Contains(verdicts, optimize.FoundRules) {
		return true
	}
	return verdicts != nil && !slices.Contains(verdicts, optimize.Inconclusive)
}

func (s *sweep) optimizeOptions() optimize.Options {
	return optimize.Options{MinGain: s.MinGain, Sweep: true}
}

func (s *sweep) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(s.warnings, warning) {
		s.warnings = append(s.warnings, warning)
	}
}

// doubtf gives a reason why a lack of rules for a target would be inconclusive.
func (s *sweep) doubtf(target sample.Target, format string, args ...any) {
	s.doubts = append(s.doubts, optimize.Doubt{
		Collective: target.Collective,
		Shape:      target.Comm(),
		Reason:     fmt.Sprintf(format, args...),
		NextStep:   optimize.SweepAgain,
	})
}
