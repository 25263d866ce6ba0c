package command_test

import (
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gocarina/gocsv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/test/harness"
)

// A recordedCall is a row of a file in testdata/frameworks.
type recordedCall struct {
	Process      int    `csv:"process"`
	Communicator int    `csv:"communicator"`
	Call         string `csv:"call"`
	Bytes        uint64 `csv:"bytes"`
}

// A framework is every call that a real one made in a process of each stage. The times are made up.
type framework struct {
	name string
	// comms are lines of a script. names has, for each stage, which of them each recorded communicator is.
	comms string
	names [][]string
	// endsStep tells the last heavy call of an optimizer's step.
	endsStep func(c recordedCall) bool
	// better is the planted gain.
	better string
}

const megatronComms = `comm world 4 4
comm model 4 4
comm norms 4 4
comm tensor 2 2
comm pipeline 2 2 2
comm embedding 2 2 2
`

var (
	firstStage = []string{"world", "embedding", "tensor", "pipeline", "model", "norms"}
	lastStage  = []string{"world", "embedding", "pipeline", "tensor", "model", "norms"}

	reducesEmbedding = func(c recordedCall) bool { return c.Bytes == 4<<20 }
)

var frameworks = []framework{
	{"megatron-tp-pp", megatronComms, [][]string{firstStage}, reducesEmbedding, "embedding allreduce tree/simple 0.3"},
	{
		"megatron-two-stages", megatronComms, [][]string{firstStage, lastStage}, reducesEmbedding,
		"tensor allreduce tree/simple 0.5",
	},
	{
		"deepspeed-zero3", "comm data 2 2\ncomm start 2 2\n", [][]string{{"data", "start"}},
		func(c recordedCall) bool { return c.Call == "allreduce" && c.Bytes == 8 }, "data reducescatter ring/ll128 0.6",
	},
	{
		"torchtitan-fsdp", "comm data 2 2\n", [][]string{{"data"}},
		func(c recordedCall) bool { return c.Bytes == 228 }, "data allgather pat/simple 0.6",
	},
}

// steps returns the lines of each stage's steps. The first has the job's start too.
func (f framework) steps(t *testing.T) (stages [][]string) {
	packed, err := os.Open(filepath.Join("testdata/frameworks", f.name+".csv.gz"))
	require.NoError(t, err)
	defer packed.Close()
	text, err := gzip.NewReader(packed)
	require.NoError(t, err)
	var calls []recordedCall
	require.NoError(t, gocsv.Unmarshal(text, &calls))

	stages = make([][]string, len(f.names))
	step := make([]strings.Builder, len(f.names))
	for _, c := range calls {
		if c.Call == "recv" || c.Call == "sendrecv" {
			c.Call = "send"
		}
		const latency, bytesPerMicro, computing = 20, 500, 1000
		fmt.Fprintf(&step[c.Process], "%s %s %d %d exposed\ncompute %d\n",
			c.Call, f.names[c.Process][c.Communicator], c.Bytes, latency+c.Bytes/bytesPerMicro, computing)
		if f.endsStep(c) {
			stages[c.Process] = append(stages[c.Process], step[c.Process].String())
			step[c.Process].Reset()
		}
	}
	return stages
}

// script plays the start once, and then all other steps again and again.
func (f framework) script(t *testing.T) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%sbetter %s\n", f.comms, f.better)
	stages := f.steps(t)
	if len(stages) > 1 {
		stages = f.inStep(stages)
	}
	for stage, steps := range stages {
		fmt.Fprintf(&text, "stage %d\nduring 0 0\n%send\nduring 1 1000000000\n", stage, steps[0])
		for i, step := range steps[1:] {
			fmt.Fprintf(&text, "when %d %d\n%send\n", len(steps)-1, (i+1)%(len(steps)-1), step)
		}
		text.WriteString("end\nend\n")
	}
	return text.String()
}

// inStep is for stages that were recorded at different times, and so have evaluations at different steps. Ranks must
// launch the same on the communicators that they share, so each stage plays its most frequent step.
func (framework) inStep(stages [][]string) (usual [][]string) {
	for _, steps := range stages {
		times := map[string]int{}
		for _, step := range steps {
			times[step]++
		}
		step := slices.MaxFunc(steps, func(a, b string) int { return times[a] - times[b] })
		usual = append(usual, []string{step, step})
	}
	return usual
}

func TestTheCallsOfRealFrameworksAreTuned(t *testing.T) {
	harness.SkipIfShort(t, "tunes jobs of real size")
	for _, f := range frameworks {
		for _, release := range []string{"22809", "23203"} {
			t.Run(f.name+" under "+release, func(t *testing.T) {
				t.Parallel()
				s := newShell(t, "STANDIN_RELEASE="+release)
				job := scriptedJob{path: s.write("job", f.script(t)), stepsPerSecond: 150}
				got := job.tuneIn(s, 1)
				require.Equal(t, "rules", got.Verdict, got.said)
				assert.Greater(t, got.trueGain, 0.05, got.said)
				assert.InDelta(t, got.trueGain, got.Gain, 3*got.Margin, got.said)
				assert.Equal(t, 1, got.Launches)
				assert.InEpsilon(t, job.meanStep(s, "")/1000, got.StepMillis, 0.2, "it is the optimizer's step")
			})
		}
	}
}
