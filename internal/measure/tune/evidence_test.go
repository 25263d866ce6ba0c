package tune_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/tune"
)

// timeOfGroup is a millisecond for each group, from a second after the ranks have joined.
func timeOfGroup(group uint64) trace.HostTime { return trace.HostTime(2e9 + 1e6*group) }

func noteTimes(file *trace.File) {
	for i := range file.Ops {
		file.Ops[i].Noted = timeOfGroup(file.Ops[i].Group)
	}
	for i := range file.Asks {
		file.Asks[i].Noted = timeOfGroup(file.Asks[i].Group)
	}
}

func TestAHangDoesNotExcuseARankThatCountsNothing(t *testing.T) {
	j, options := newJob(t, 1)
	j.stepsPerLaunch = pollSteps - 1
	j.editTraces = func(files []*trace.File) []*trace.File {
		for _, file := range files {
			noteTimes(file)
			if j.launches == 2 && file.Rank == 3 {
				file.LaunchedGroups, file.Checkpoints = 0, nil
			}
		}
		return files
	}
	options.Launch = func(ctx context.Context, launch *tune.Job) tune.Ending {
		ending := j.launch(ctx, launch)
		if j.launches == 2 {
			ending.Kind = tune.Hung
		}
		return ending
	}
	result := mustTune(t, options)
	assert.Contains(t, result.Reason, "the record of rank 3 ends early, after 0 groups")
	assert.Equal(t, 2, j.launches)
}

func TestRanksThatFinishAfterDifferentCountsDoNotAgree(t *testing.T) {
	j, options := newJob(t, 1)
	j.stepsPerLaunch = pollSteps - 1
	j.editTraces = func(files []*trace.File) []*trace.File {
		for _, file := range files {
			noteTimes(file)
			common := file.LaunchedGroups * 7 / 10
			file.Checkpoints = []trace.Checkpoint{{Groups: common, Hash: 1, Time: timeOfGroup(240)}}
			if file.Rank == 3 {
				file.LaunchedGroups = common
			}
		}
		return files
	}
	assert.Contains(t, mustTune(t, options).Reason, "the record of rank 3 ends early")
	assert.Equal(t, 1, j.launches)
}

func TestAFileThatIsLateAfterTheProofTakesNothingBack(t *testing.T) {
	j, options := newJob(t, 1)
	options.Launch = func(ctx context.Context, launch *tune.Job) tune.Ending {
		ending := j.launch(ctx, launch)
		for _, file := range j.traces[launch.Records] {
			noteTimes(file)
			file.IsBehind = file.Rank == 3
		}
		return ending
	}
	assert.Equal(t, optimize.FoundRules, mustTune(t, options).Verdict)
}

// withoutLog has the states of all ranks, but the log of the timed process never arrives.
type withoutLog struct{ records }

func (r withoutLog) Next() (timed []*trace.File, hasMore bool) {
	isOther := func(file *trace.File) bool { return file.Rank != 1 }
	return slices.DeleteFunc(slices.Clone(r.traces[r.dir]), isOther), false
}

func TestTheWaitForALogEnds(t *testing.T) {
	j, options := newJob(t, 1)
	options.Patience = time.Millisecond
	options.OpenRecords = func(dir string, _ []trial.Seat) tune.Records { return withoutLog{records{j, dir}} }
	j.editTraces = func(files []*trace.File) []*trace.File {
		for _, file := range files {
			file.Progress = 1
		}
		return files
	}
	assert.Equal(t, optimize.Inconclusive, mustTune(t, options).Verdict, "and the job checks that each launch is ended")
}

func TestALaunchByHandKeepsFilesThatCannotBeReadYet(t *testing.T) {
	_, options := newJob(t, 1)
	options.Command = nil
	first := mustTune(t, options).NextLaunch
	early := filepath.Join(options.Dir, "launches", "001", "records", "early")
	require.NoError(t, os.WriteFile(early, nil, 0o666))
	assert.Equal(t, first, mustTune(t, options).NextLaunch)
	assert.FileExists(t, early)
}
