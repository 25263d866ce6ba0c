// Package sweep runs nccl-tests through the user's launcher, to find rules or to verify those of a file.
//
// Both are experiments (package experiment), in which every launch leaves a log (launcher.go, history.go). A sweep has
// three phases:
//
//  1. The survey looks at the cluster, and cuts the shapes of a job's workload from it (survey.go, shapes.go).
//  2. The search asks package optimize what the logs prove, and launches what is still in doubt (search.go).
//  3. The confirmation runs the rules against the baseline on fresh launches (confirm.go). Its logs and messages call
//     it verify.
//
// Verify (verify.go) follows the same survey with a design of its own.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gotuner/internal/job/stats"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/optimize"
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
	// WorkloadHasGraphs says that its profiler saw collectives being captured.
	WorkloadHasGraphs bool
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

// A scope is what the designs go by, besides the history: what was asked for, and what the survey found.
type scope struct {
	*Options
	cuts
	measuredFrom
}

// Commands returns the launches that can be known beforehand: the baseline's and each candidate's first.
// For a workload it takes the allocation to be like the job's.
func Commands(options *Options) (commands [][]string) {
	allocation := smallestAllocation(options.shapes())
	for _, b := range options.Benchmarks {
		var split string
		if splits := splitsFor(b.shape(), allocation, options.RanksPerProcess()); splits != nil {
			split = splits[0]
		}
		for _, candidate := range slices.Concat([]sample.Candidate{sample.Baseline}, b.candidates(options.Channels)) {
			everywhere := slices.Repeat(assignment{candidate}, len(b.sizes()))
			commands = append(commands, options.command(b, treatmentOf(b.rulesFor(everywhere), split), false))
		}
	}
	return commands
}

// Run searches and confirms. It goes on from the launches that the folder already holds.
func Run(ctx context.Context, options *Options) (*Outcome, error) {
	workloadShapes := options.shapes()
	e, source, err := resume(ctx, options)
	if err != nil {
		return nil, err
	}
	defer source.folder.Close()
	outcome, err := runPhases(ctx, e, source, workloadShapes)
	if errors.Is(err, experiment.ErrInterrupted) {
		return nil, fmt.Errorf("%w; the same command resumes the sweep", err)
	}
	return outcome, err
}

func runPhases(ctx context.Context, e *benchmarking, source *launcher, workloadShapes []match.Comm) (*Outcome, error) {
	var notes caveats
	cuts, err := surveyCluster(ctx, e, source.Options)
	s := scope{source.Options, cuts, source.manifest.MeasuredFrom}
	if err == nil {
		notes.warn(s.channelWarnings(e.History)...)
	} else if err := notes.endPhase(surveying, err); err != nil {
		return nil, err
	}

	finder := search{s}
	state, err := finder.run(ctx, e)
	if err := notes.endPhase(searching, err); err != nil {
		return nil, err
	}
	if state.findings == nil {
		return nil, source.explainNoFindings(ctx, e, state, &notes, s.unsweptShapes(workloadShapes, e.History))
	}
	if state, err = finder.withEarlierRuns(state, e.History); err != nil {
		return nil, err
	}

	confirmed, err := confirm(ctx, e, s, state.findings.Rules())
	if err := notes.endPhase(verifying, err); err != nil {
		return nil, err
	}
	held := confirmed.conclude(&notes)
	finder.doubt(state, e.History, &notes)
	if !notes.isIncomplete || held != nil {
		if err := checkStoredResult(ctx, e, &notes); err != nil {
			return nil, err
		}
	}
	notes.warn(hostWarnings(history(e.History).where(s.counts))...)

	review := &optimize.Review{Rules: held, Fresh: confirmed.fresh, Doubts: notes.doubts}
	outcome := s.outcomeOf(state, review, e.History)
	outcome.Incomplete, outcome.Unswept = notes.isIncomplete, s.unsweptShapes(workloadShapes, e.History)
	outcome.Inventory, outcome.VerifyLaunches = &source.reader.Inventory, len(confirmed.launches)
	return outcome, source.save(outcome, s, e.History, notes.warnings)
}

func (s *launcher) explainNoFindings(
	ctx context.Context, e *benchmarking, state *searchState, notes *caveats, unswept []optimize.UnsweptShape,
) error {
	switch {
	case notes.isIncomplete:
		return errors.New("the time budget ran out before any launch had ended well; the same command goes on")
	case state.planners == nil:
		return cmp.Or(checkStoredResult(ctx, e, notes), nothingToSweep(unswept))
	}
	s.reader.Print(s.Progress)
	return errors.New("no launch gave usable rows")
}

func (s scope) outcomeOf(state *searchState, review *optimize.Review, h history) *Outcome {
	result := optimize.Summarize(state.findings, review)
	result.MissingBenchmarks, result.BaseTunerSetting = s.Missing, s.BaseTuner
	if s.Workload != nil {
		weigh(result, s.Workload, s.WorkloadHasGraphs)
	}
	outcome := &Outcome{Result: result, SearchLaunches: len(h.of(searching).where(s.counts))}
	for _, p := range state.planners {
		outcome.GridLaunches += p.gridLaunches(cmp.Or(s.Repeats, DefaultRepeats))
	}
	return outcome
}
