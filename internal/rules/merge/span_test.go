package merge_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/rules/merge"
	"gotuner/match"
	"gotuner/test/harness"
)

func measuredAt(nodes, ranks int, gpu string) string {
	comm := match.Comm{Nodes: nodes, Ranks: ranks}
	return origin.Origin{Collective: config.AllReduce, Comm: comm, GPU: gpu}.Comment() + "\n"
}

func TestSpanJoinsScalesThatAgree(t *testing.T) {
	const two, eight = "allreduce,1M,16M,tree,ll128,*,2,16\n", "allreduce,4M,64M,tree,ll128,*,8,64\n"
	for name, c := range map[string]struct {
		files []string
		want  []string
	}{
		"two scales": {[]string{two, eight}, []string{"allreduce,4M,16M,tree,ll128,*,2..8,16..64"}},
		"three scales": {
			[]string{two, eight, "allreduce,2M,8M,tree,ll128,*,4,32\n"},
			[]string{"allreduce,4M,8M,tree,ll128,*,2..8,16..64"},
		},
		"within a node": {
			[]string{"reduce,0,1M,ring,ll,4,1,2\n", "reduce,0,2M,ring,ll,4,1,8\n"},
			[]string{"reduce,0,1M,ring,ll,4,1,2..8"},
		},
		"another choice between":   {[]string{two, eight, "allreduce,1M,64M,ring,simple,*,4,32\n"}, nil},
		"no gain between":          {[]string{two, eight, measuredAt(4, 32, "")}, nil},
		"no gain, in an old file":  {[]string{two, eight, "# allreduce, 4 nodes, 32 ranks, H100, NCCL 2.28.9\n"}, nil},
		"no gain beside the line":  {[]string{two, eight, measuredAt(8, 16, "")}, nil},
		"other ranks on each node": {[]string{two, "allreduce,4M,64M,tree,ll128,*,8,32\n"}, nil},
		"no size in common":        {[]string{two, "allreduce,32M,64M,tree,ll128,*,8,64\n"}, nil},
		"no scale between":         {[]string{two, "allreduce,4M,64M,tree,ll128,*,3,24\n"}, nil},
		"channels that can crash": {
			[]string{"allgather,0,1M,ring,ll,8,2,16\n", "allgather,0,1M,ring,ll,8,8,64\n"}, nil,
		},
	} {
		result := mustMerge(t, merge.Options{Span: true}, append(c.files, catchAll)...)
		assert.ElementsMatch(t, c.want, result.Interpolated, name)
		for _, rule := range c.want {
			assert.Regexp(t, `# Interpolated, and not measured, between .*\n\Q`+rule+`\E\n\n\*,0,max`, result.Text)
		}
	}
}

func TestAScaleThatIsMeasuredLaterCounts(t *testing.T) {
	spanning := merge.Options{Span: true}
	first := mustMerge(t, spanning, "allreduce,1M,16M,tree,ll,*,2,16\n", "allreduce,1M,16M,tree,ll,*,8,64\n"+catchAll)

	again := mustMerge(t, spanning, first.Text)
	assert.Equal(t, first.Interpolated, again.Interpolated)
	assert.Equal(t, 1, strings.Count(again.Text, "# Interpolated"))
	assert.Empty(t, again.Warnings)

	for _, later := range []string{measuredAt(4, 32, ""), "allreduce,1M,16M,ring,ll,*,4,32\n"} {
		result := mustMerge(t, spanning, first.Text, later+catchAll)
		assert.Empty(t, result.Conflicts)
		assert.NotContains(t, result.Text, "2..8")
		assert.Contains(t, result.Warnings[0], "a:10 was interpolated, and is dropped")
	}
	assert.Equal(t, []string{
		"b measured allreduce on 4 nodes, 32 ranks and has no rule there, but a:10 still applies; " +
			"remove it if it is outdated",
	}, mustMerge(t, merge.Options{}, first.Text, measuredAt(4, 32, "")+catchAll).Warnings)
}

func TestSpanRefusesFilesFromDifferentGPUs(t *testing.T) {
	files := []string{measuredAt(2, 16, "H100"), measuredAt(8, 64, "B200")}
	_, err := mergeTexts(t, merge.Options{Span: true}, files...)
	assert.ErrorContains(t, err, "different GPUs (B200 and H100)")
	assert.Contains(t, mustMerge(t, merge.Options{}, files...).Warnings[0], "different GPUs")
}

// A span changes a call only between two scales, and only to what the nearest scale on either side has.
func TestSpanNeverReachesBeyondWhatWasMeasured(t *testing.T) {
	changed := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var files []string
		isMeasured := map[int]bool{}
		for _, index := range random.Perm(10)[:2+random.IntN(3)] {
			nodes, text := index+1, ""
			for range random.IntN(3) {
				low := 1 + random.IntN(6)
				text += fmt.Sprintf("allreduce,%d,%d,tree,%s,*,%d,%d\n",
					low, low+random.IntN(6), []string{"ll", "ll", "simple"}[random.IntN(3)], nodes, 8*nodes)
			}
			files = append(files, measuredAt(nodes, 8*nodes, "")+text+catchAll)
			isMeasured[nodes] = true
		}
		plain := parse(t, "", mustMerge(t, merge.Options{}, files...).Text).Rules
		spanned := parse(t, "", mustMerge(t, merge.Options{Span: true}, files...).Text).Rules

		for bytes := range uint64(14) {
			decide := func(rules []config.Rule, nodes int) config.Choice {
				call := match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1}
				comm := match.Comm{Nodes: nodes, Ranks: 8 * nodes}
				choice, _ := match.Decide(rules, 0, comm, call, harness.OfferAll())
				return choice
			}
			for nodes := 1; nodes <= 12; nodes++ {
				if decide(spanned, nodes) == decide(plain, nodes) {
					continue
				}
				changed++
				require.False(t, isMeasured[nodes], seed)
				for _, direction := range []int{-1, 1} {
					nearest := nodes
					for 0 < nearest && nearest <= 12 && !isMeasured[nearest] {
						nearest += direction
					}
					require.True(t, isMeasured[nearest], seed)
					require.Equal(t, decide(plain, nearest), decide(spanned, nodes), seed)
				}
			}
		}
	}
	assert.Greater(t, changed, 50)
}
