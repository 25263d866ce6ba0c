package tune_test

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/launch"
	"gotuner/internal/measure/tune"
)

// A world is the clock and the shared folder of a simulated job. Time passes, and the job runs, only while the tuning
// sleeps.
type world struct {
	now, nextStep time.Time
	runs          []*run
	switches      []trial.Switch
	outcomes      []trial.Outcome
}

func (j *job) Now() time.Time { return j.now }

func (j *job) Sleep(ctx context.Context, length time.Duration) error {
	end := j.now.Add(length)
	for len(j.runs) > 0 && ctx.Err() == nil {
		r := j.runs[len(j.runs)-1]
		if r.ending != "" || j.nextStep.After(end) {
			break
		}
		j.now, j.nextStep = j.nextStep, j.nextStep.Add(j.hostStep)
		r.advance()
		require.Less(j.t, r.made, 100_000, "the launch is never ended")
	}
	j.now = end
	return context.Cause(ctx)
}

func (j *job) Start(ctx context.Context, _, variables []string, _ string) tune.Job {
	running, exit := context.WithCancelCause(ctx)
	r := j.newRun(variables, exit)
	j.runs, j.nextStep = append(j.runs, r), j.now.Add(j.hostStep)
	return tune.Job{Running: running, Stop: func() launch.Tail {
		r.diedAt, r.ending = cmp.Or(r.diedAt, j.now), cmp.Or(r.ending, tune.Enough)
		exit(context.Canceled)
		return nil
	}}
}

func (j *job) Open(string) control.Folder { return j }

func (j *job) Traces() (paths []string, _ error) {
	for _, r := range j.runs {
		for rank := range simulatedRanks {
			paths = append(paths, r.pathOf(rank))
		}
	}
	return paths, nil
}

func (j *job) runOf(path string) *run {
	return j.runs[slices.IndexFunc(j.runs, func(r *run) bool { return path[:len(path)-1]+"0" == r.pathOf(0) })]
}

func (j *job) Outline(path string) []*trace.File {
	return slices.DeleteFunc(j.runOf(path).outlines(), func(file *trace.File) bool { return file.Path != path })
}

func (j *job) Follow(path string) control.Log { return j.runOf(path) }

func (r *run) Next() ([]*trace.File, bool) {
	r.outlines()
	return []*trace.File{r.comms[0].File, r.comms[1].File}, false
}

func (j *job) Refusal(string) string { return "" }

func (j *job) CallRoll() error { return nil }

func (j *job) Propose(proposed trial.Switch) (number int, err error) {
	if _, err := trial.DecodeSwitch(proposed.Encode()); err != nil {
		return 0, err
	}
	j.switches, j.outcomes = append(j.switches, proposed), append(j.outcomes, "")
	number = len(j.switches)
	r := j.runs[len(j.runs)-1]
	for _, barrier := range proposed.Barriers[r.processOf(0)] {
		comm := r.comms[barrier.Comm]
		comm.offered, comm.counts.Accepted = append(comm.offered, offer{number, barrier}), number
	}
	return number, nil
}

func (j *job) Outcome(number int) trial.Outcome { return j.outcomes[number-1] }

func (j *job) Decide(number int, wanted trial.Outcome) error {
	j.outcomes[number-1] = cmp.Or(j.outcomes[number-1], wanted)
	return nil
}
