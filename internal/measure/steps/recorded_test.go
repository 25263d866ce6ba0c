package steps_test

import (
	"bufio"
	"compress/gzip"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/internal/measure/steps"
)

// A recording is the profiler events of one rank of a PyTorch job, with the job's own marks. A line has the host's
// clock, the thread, the communicator and the event. The ranks took turns on one GPU, so the times mean nothing.
type recording struct {
	steps.Process
	// marks has the first group after each mark, such as "step 3".
	marks map[string]uint64

	comms  map[string]*trace.File
	group  uint64
	called map[string]trace.Op // by the event of the call
	ran    map[string]int      // indexes into Ops, by the event of the collective or of one of its channels
}

func readRecording(t *testing.T, name string) *recording {
	file, err := os.Open("testdata/" + name + ".txt.gz")
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	r := &recording{
		marks: map[string]uint64{}, comms: map[string]*trace.File{},
		called: map[string]trace.Op{}, ran: map[string]int{},
	}
	lines := bufio.NewScanner(text)
	for lines.Scan() {
		words := strings.Fields(lines.Text())
		r.add(t, words[2], words[3], words[4:])
	}
	require.NoError(t, lines.Err())
	return r
}

func (r *recording) add(t *testing.T, commID, event string, words []string) {
	values := map[string]string{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		values[key] = value
	}
	number := func(key string) uint64 {
		n, err := strconv.ParseUint(values[key], 10, 64)
		require.NoError(t, err)
		return n
	}
	comm := r.comms[commID]
	switch event {
	case "mark":
		r.marks[strings.Join(words, " ")] = r.group + 1
	case "profiler-init":
		shape := trace.Description{CommID: commID, Nodes: int(number("nodes")), Ranks: int(number("ranks"))}
		r.comms[commID] = &trace.File{Description: shape}
		r.Comms = append(r.Comms, r.comms[commID])
	case "group-api":
		r.group++
	case "coll-api":
		collective, err := config.ParseCollective(words[2])
		require.NoError(t, err)
		dataType := trace.DataType(strings.ToLower(strings.TrimPrefix(words[4], "nccl")))
		widths := map[trace.DataType]uint64{"bfloat16": 2, "float32": 4, "int32": 4, "int64": 8}
		bytes := number("count") * widths[dataType]
		require.NotZero(t, bytes, dataType)
		if collective == config.AllGather || collective == config.ReduceScatter {
			bytes *= uint64(comm.Ranks)
		}
		r.called[values["event"]] = trace.Op{
			Group: r.group, Collective: collective, Type: dataType, Bytes: bytes, Replayed: number("captured") == 1,
		}
	case "coll":
		r.ran[values["event"]] = len(comm.Ops)
		comm.Ops = append(comm.Ops, r.called[values["parent"]])
	case "kernel-start":
		if i, isCollective := r.ran[values["parent"]]; isCollective {
			r.ran[values["event"]] = i
			if comm.Ops[i].Start == 0 {
				comm.Ops[i].Start = number("gpu")
			}
		}
	case "kernel-stop":
		if i, isCollective := r.ran[values["event"]]; isCollective {
			comm.Ops[i].End = max(comm.Ops[i].End, number("gpu"))
			comm.Ops[i].Ended = true
		}
	}
}

func stepMarks(first, last int) (marks []string) {
	for i := first; i <= last; i++ {
		marks = append(marks, "step "+strconv.Itoa(i))
	}
	return marks
}

func TestEachStepOfARecordedJobHoldsOneOfItsOwnMarks(t *testing.T) {
	// DDP's step 0 has other buckets, and its step 1 first agrees on new ones in two broadcasts.
	for _, job := range []struct {
		observed, cut   string
		marks, atypical []string
	}{
		{"ddp.rank0", "ddp.rank0", stepMarks(2, 23), []string{"step 2", "step 13"}},
		{"ddp.rank0", "ddp.rank1", stepMarks(2, 23), []string{"step 2", "step 13"}},
		{"fsdp.rank0", "fsdp.rank0", stepMarks(1, 15), []string{"step 1", "step 9"}},
		{"tp-dp.rank0", "tp-dp.rank0", stepMarks(1, 15), []string{"step 1"}},
		{"tp-dp.rank0", "tp-dp.rank3", stepMarks(1, 15), []string{"step 1"}},
	} {
		t.Run(job.cut, func(t *testing.T) {
			pattern, err := steps.Find(&readRecording(t, job.observed).Process, 0)
			require.NoError(t, err)
			assert.False(t, pattern.IsBlock)
			r := readRecording(t, job.cut)
			found := pattern.Cut(&r.Process)
			require.Len(t, found, len(job.marks))
			var atypical []string
			for i, step := range found {
				assert.Less(t, step.FirstGroup, r.marks[job.marks[i]], job.marks[i])
				assert.GreaterOrEqual(t, step.EndGroup, r.marks[job.marks[i]], job.marks[i])
				if !step.Typical {
					atypical = append(atypical, job.marks[i])
				}
			}
			assert.Equal(t, job.atypical, atypical)
			share, _, _ := steps.BusyShares(found, &r.Process)
			assert.True(t, 0 < share && share <= 1, share)
		})
	}
}

func TestAFewOddCallsAreTooShortForAStep(t *testing.T) {
	_, err := steps.Find(&readRecording(t, "corners-2.32.3.rank0").Process, 0)
	assert.ErrorIs(t, err, steps.ErrTooShort)
}
