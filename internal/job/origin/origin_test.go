package origin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/match"
)

const stored = "# gotuner origin 1: collective=allreduce | nodes=2 | ranks=16 | gpu=NVIDIA H100 80GB HBM3 | " +
	"library=NCCL 2.32.3 | base-tuner=nccl_ofi_tuner"

var measured = origin.Origin{
	Collective: config.AllReduce, Comm: match.Comm{Nodes: 2, Ranks: 16},
	GPU: "NVIDIA H100 80GB HBM3", Library: "NCCL 2.32.3", BaseTuner: "nccl_ofi_tuner",
}

func TestCommentIsReadBackAsUsersSaveIt(t *testing.T) {
	assert.Equal(t, stored, measured.Comment())
	for _, line := range []string{stored, stored + ",,,,,,,", `"` + stored + `";;;`, "  " + stored + " | later=key"} {
		assert.Equal(t, []origin.Origin{measured}, origin.Find([]string{"# other", line, "*,0,max,*,*,*,*,*"}), line)
	}
}

func TestNamesCannotBreakOutOfTheComment(t *testing.T) {
	odd := measured
	odd.GPU, odd.BaseTuner = "", "a | gpu=b,\n*,0,max"
	found := origin.Find([]string{odd.Comment()})
	assert.Empty(t, found[0].GPU)
	assert.Equal(t, origin.Clean(odd.BaseTuner), found[0].BaseTuner)
	assert.NotContains(t, odd.Comment(), "\n")
}

func TestFilesOfTheFirstReleaseTellWhatTheyWereMeasuredOn(t *testing.T) {
	found := origin.Find([]string{
		"# allreduce, 1 node, 4 ranks, NVIDIA H200, NCCL 2.32.3, float sum",
		"# reduce, 2 nodes, 16 ranks, GPU unknown, NCCL unknown",
		"# allreduce, as we run it",
	})
	assert.Equal(t, []origin.Origin{
		{
			Collective: config.AllReduce, Comm: match.Comm{Nodes: 1, Ranks: 4},
			GPU: "NVIDIA H200", Library: "NCCL 2.32.3",
		},
		{Collective: config.Reduce, Comm: match.Comm{Nodes: 2, Ranks: 16}},
	}, found)
}

func TestSummaryLeavesOutWhatIsUnknown(t *testing.T) {
	mixed := origin.Origin{GPU: origin.JoinGPUs([]string{"B", "A", "B"}), BaseTuner: origin.NoBaseTuner}
	assert.Equal(t, origin.Facts{
		GPUs:       []string{"A", "B", "NVIDIA H100 80GB HBM3"},
		Libraries:  []string{"NCCL 2.32.3"},
		BaseTuners: []string{"nccl_ofi_tuner", "none"},
	}, origin.Summarize([]origin.Origin{measured, mixed, {}}))
}
