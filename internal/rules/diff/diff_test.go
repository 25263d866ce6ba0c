package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/rules/diff"
	"gotuner/internal/rules/region"
	"gotuner/match"
	"gotuner/test/harness"
)

func parse(t testing.TB, text string) []config.Rule {
	t.Helper()
	file, err := config.ParseInline("", text)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	return file.Rules
}

func describe(t *testing.T, calls region.Region, a, b string) (lines []string) {
	t.Helper()
	differences, err := diff.Compare(diff.Files{Rules: [2][]config.Rule{parse(t, a), parse(t, b)}}, calls)
	require.NoError(t, err)
	for _, d := range differences {
		lines = append(lines, fmt.Sprint(d.Collective, d.Region.Conditions(), d.From, d.To, d.Options))
	}
	return lines
}

func TestFilesThatDecideAlikeHoweverTheyAreWritten(t *testing.T) {
	for _, pair := range [][2]string{
		{"allreduce,0,2M,tree,ll,*,*,*", "allreduce,1048577,2M,tree,ll,*,*,*;AllReduce,1,1M,tree,ll,0,1..,2.."},
		{"allreduce,0,1M,tree,ll,*,1..4,*", "allreduce,0,1M,tree,ll,*,3..4,*;allreduce,0,1M,tree,ll,*,..2,*"},
		{"*,0,1M,tree,ll,*,*,*", "allreduce,0,1M,tree,ll,*,*,*,*,1;allreduce,0,1M,tree,ll,*,*,*,*,0"},
		{"allreduce,0,1M,nvls,*,*,*,*", "allreduce,0,1M,nvls,simple,*,*,*"},
		{"allgather,0,1K/rank,ring,ll,*,*,8", "allgather,0,8K,ring,ll,*,*,8"},
		{"reduce,0,1M,ring,simple,*,*,*", ""},
		{"reduce,0,1M,ring,ll,*,8,4", ""},
		{"*,0,max,*,*,*,*,*;allreduce,0,1M,tree,ll,*,*,*", "*,0,max,*,*,*,*,*"},
	} {
		assert.Empty(t, describe(t, region.Everywhere(), pair[0], pair[1]), "%q", pair)
	}
}

func TestDifferencesAreWholeRanges(t *testing.T) {
	assert.Equal(t, []string{
		"allreduce [2..8 * * *] 64K+1 1M [[tree/ll (line 1)] [ring/simple (fallback)]]",
		"allreduce [9.. * * *] 1 1M [[tree/ll (line 1)] [ring/simple (fallback)]]",
	}, describe(t, region.Everywhere(), "allreduce,0,1M,tree,ll,*,2..,*", "allreduce,0,64K,tree,ll,*,2..8,*"))

	assert.Equal(t, []string{
		"allreduce [* * 2 1] 1 1M [[nvls/simple (line 1) tree/ll (line 2)] " +
			"[nvls/simple (line 1) ring/simple (fallback)]]",
	}, describe(t, region.Everywhere(),
		"allreduce,0,1M,nvls,simple,*,*,*;allreduce,0,1M,tree,ll,*,*,*,2,1", "allreduce,0,1M,nvls,simple,*,*,*"))
}

func TestBoundsPerRankAreFollowedAcrossTheRanks(t *testing.T) {
	const perRank, fixed = "reduce,0,1K/rank,ring,ll,*,*,*", "reduce,0,8K,ring,ll,*,*,*"
	assert.Equal(t, []string{
		"reduce [* 2..7 * *] 1K/rank+1 8K [[ring/simple (fallback)] [ring/ll (line 1)]]",
		"reduce [* 9.. * *] 8K+1 1K/rank [[ring/ll (line 1)] [ring/simple (fallback)]]",
	}, describe(t, region.Everywhere(), perRank, fixed))
	assert.Empty(t, describe(t, region.Everywhere().On(match.Comm{Nodes: 1, Ranks: 8}), perRank, fixed))
}

// manyShapes has rules whose nodes and ranks cut all shapes into the square of their count.
func manyShapes(t testing.TB, count int) diff.Files {
	var text strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&text, "allreduce,%d,%d,tree,ll,*,%d..,%d..;", i, i, i, 2*count-i)
	}
	return diff.Files{Rules: [2][]config.Rule{parse(t, text.String()), nil}}
}

// This is nearly the most work that is not refused.
func BenchmarkManyShapes(b *testing.B) {
	files := manyShapes(b, 200)
	for b.Loop() {
		_, err := diff.Compare(files, region.Everywhere())
		require.NoError(b, err)
	}
}

func TestTooManyShapesAreRefusedUnlessOneIsNamed(t *testing.T) {
	files := manyShapes(t, 3000)
	_, err := diff.Compare(files, region.Everywhere())
	assert.ErrorIs(t, err, diff.ErrTooMuchWork)
	differences, err := diff.Compare(files, region.Everywhere().On(match.Comm{Nodes: 2, Ranks: 6000}))
	require.NoError(t, err)
	assert.Len(t, differences, 2)
}

// mutate returns rules that are much like the given ones, so that both outcomes are common.
func mutate(g *harness.Generator, rules []config.Rule) []config.Rule {
	other := slices.Clone(rules)
	i, j := g.IntN(len(rules)), g.IntN(len(rules))
	switch fresh := g.Rules(1)[0]; g.IntN(5) {
	case 0:
		other[i], other[j] = other[j], other[i]
	case 1:
		other[i].Choice = fresh.Choice
	case 2:
		other[i].Min, other[i].Max = fresh.Min, fresh.Max
	case 3:
		other[i].Nodes, other[i].Ranks = fresh.Nodes, fresh.Ranks
	default:
		other = slices.Delete(other, i, i+1)
	}
	return other
}

// holds reports whether a call is among those of a difference.
func holds(d diff.Difference, comm match.Comm, call match.Call) bool {
	regBuff := map[bool]int{false: 0, true: 1}[call.RegBuff]
	counts := map[int]int{
		region.Nodes: comm.Nodes, region.Ranks: comm.Ranks, region.PipeOps: call.PipeOps, region.RegBuff: regBuff,
	}
	for axis, count := range counts {
		if !d.Region[axis].Contains(uint64(count)) {
			return false
		}
	}
	return call.Collective == d.Collective && d.From.At(comm.Ranks) <= call.Bytes && call.Bytes <= d.To.At(comm.Ranks)
}

func TestDifferencesAreExactlyWhereDecideDiffers(t *testing.T) {
	alike, different := 0, 0
	for seed := range uint64(150) {
		g := harness.NewGenerator(seed, 8)
		rules := g.Rules(1 + g.IntN(12))
		files := diff.Files{Rules: [2][]config.Rule{rules, mutate(g, rules)}, Fallback: config.Fallback(g.IntN(2))}
		differences, err := diff.Compare(files, region.Everywhere())
		require.NoError(t, err)

		check := func(comm match.Comm, call match.Call) {
			holders := 0
			for _, d := range differences {
				if holds(d, comm, call) {
					holders++
				}
			}
			want := 0
			if harness.DecideDifferently(files.Rules, files.Fallback, comm, call) {
				want = 1
			}
			require.Equal(t, want, holders, "seed %d: %+v %+v", seed, comm, call)
			alike, different = alike+1-want, different+want
		}
		for range 150 {
			check(g.RealCall())
		}
		// Random calls seldom meet a difference, so each is also tried at its own corners.
		for _, d := range differences[:min(len(differences), 20)] {
			comm, call := d.Region.First(d.Collective)
			fewest := comm.Ranks
			for _, ranks := range []int{fewest, min(int(d.Region[region.Ranks].High), max(1<<20, fewest))} {
				from, to := d.From.At(ranks), d.To.At(ranks)
				for _, bytes := range []uint64{from, to, max(from-1, 1), max(to+1, 1)} {
					comm.Ranks, call.Bytes = ranks, bytes
					check(comm, call)
				}
			}
		}
	}
	t.Logf("%d calls alike, %d different", alike, different)
	assert.Greater(t, min(alike, different), 500)
}
