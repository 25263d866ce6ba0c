package merge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/rules/merge"
	"gotuner/match"
	"gotuner/test/harness"
)

const catchAll = "*,0,max,*,*,*,*,*\n"

func parse(t *testing.T, name, text string) *config.File {
	t.Helper()
	file, err := config.Parse(name, []byte(text))
	require.NoError(t, err)
	require.Empty(t, file.Problems, text)
	return file
}

// mergeTexts names its files a, b, c and so on.
func mergeTexts(t *testing.T, options merge.Options, texts ...string) (*merge.Result, error) {
	var inputs []*merge.Input
	for i, text := range texts {
		file := parse(t, string(rune('a'+i)), text)
		inputs = append(inputs, merge.NewInput(file, strings.Split(text, "\n"), nil))
	}
	return merge.Merge(inputs, options)
}

func mustMerge(t *testing.T, options merge.Options, texts ...string) *merge.Result {
	t.Helper()
	result, err := mergeTexts(t, options, texts...)
	require.NoError(t, err)
	return result
}

func TestMergeKeepsCommentsAndOneCatchAll(t *testing.T) {
	const end = "\n# Everything else is NCCL's choice.\n" + catchAll
	result := mustMerge(t, merge.Options{},
		"# Verified: 20% faster\nallreduce,1M,4M,ring,simple,*,1,8 # mine\n"+end,
		"Our rules\nranks;nodes;notes;collective;min_bytes;max_bytes;algo;proto;channels\n"+
			"16;2;for TP;AllReduce;0;65536;tree;ll;\n\"# a, b\";;;;;;;;\n8;1;again;allreduce;1M;4M;ring;simple;\n",
		end+"reduce,0,1M,ring,ll,*,*,*\n")
	assert.Equal(t, `# Merged by gotuner.

# From a:
# Verified: 20% faster
allreduce,1M,4M,ring,simple,*,1,8 # mine

# From b:
# Our rules

allreduce,0,64K,tree,ll,*,2,16 # for TP
# a, b
# Already above: allreduce,1M,4M,ring,simple,*,1,8 # again

# From c:

# Hidden by a catch-all: reduce,0,1M,ring,ll,*,*,*
`+end, result.Text)
	require.Len(t, result.Warnings, 2)
	assert.Contains(t, result.Warnings[0], "b has no catch-all")
	assert.Contains(t, result.Warnings[1], "c:4 and the rules after it are hidden")
}

func TestConflictsNameBothLines(t *testing.T) {
	const first = "# one\nallreduce,0,4M,ring,simple,*,1,8\n" + catchAll
	for second, want := range map[string][2]int{
		"allreduce,4M,8M,tree,ll,*,*,*\n":     {2, 1},
		"allreduce,1M,2M,ring,simple,4,1,8\n": {2, 1},
		"\n\nallreduce,0,1K,*,*,*,1,8\n":      {2, 3},
		"*,0,max,ring,simple,*,*,*\n":         {3, 1},
	} {
		result := mustMerge(t, merge.Options{}, first, second)
		require.Len(t, result.Conflicts, 1, second)
		assert.Equal(t, want, result.Conflicts[0].Lines)
		assert.Empty(t, result.Text)

		result = mustMerge(t, merge.Options{Preferred: 1}, first, second)
		assert.Empty(t, result.Conflicts)
		assert.Len(t, result.Overruled, 1)
	}
	assert.Empty(t, mustMerge(t, merge.Options{}, first, "allreduce,1M,8M,ring,simple,*,1..2,*\n").Conflicts)

	threeWays := mustMerge(t, merge.Options{Preferred: 1}, catchAll, first, "allreduce,4M,8M,tree,ll,*,*,*\n")
	assert.Equal(t, [2]string{"b", "c"}, threeWays.Conflicts[0].Files)
}

func textOf(rules []config.Rule) string {
	var text strings.Builder
	for _, rule := range rules {
		fmt.Fprintln(&text, rule)
	}
	return text.String()
}

// For every call, the first file that has a rule for it decides. Unless one was preferred, so does any other.
func TestMergedFileDecidesAsItsFilesDo(t *testing.T) {
	merged, refused, decided := 0, 0, 0
	for seed := range uint64(200) {
		g := harness.NewGenerator(seed, 8)
		pool := slices.DeleteFunc(g.Rules(14), func(rule config.Rule) bool { return rule.IsCatchAll() })
		var texts []string
		var files [][]config.Rule
		for range 2 + g.IntN(2) {
			start := g.IntN(len(pool))
			texts = append(texts, textOf(pool[start:min(start+4, len(pool))])+catchAll)
			files = append(files, parse(t, "", texts[len(texts)-1]).Rules)
		}
		options := merge.Options{Preferred: g.IntN(2) * len(texts)}
		result := mustMerge(t, options, texts...)
		for _, c := range result.Conflicts {
			refused++
			comm, call := c.Calls.Region.First(c.Calls.Collective)
			call.Bytes = c.Calls.From.At(comm.Ranks)
			pair := [2][]config.Rule{files[c.Files[0][0]-'a'], files[c.Files[1][0]-'a']}
			require.True(t, harness.DecideDifferently(pair, 0, comm, call), seed)
		}
		if len(result.Conflicts) > 0 {
			continue
		}
		merged++
		rules := parse(t, "", result.Text).Rules
		for range 40 {
			comm, call := g.RealCall()
			for _, costs := range harness.TellingCosts(call.Collective) {
				got, _ := match.Decide(rules, 0, comm, call, costs)
				hasRule := false
				for _, own := range files {
					want, rule := match.Decide(own, 0, comm, call, costs)
					if !rule.IsCatchAll() && (!hasRule || options.Preferred == 0) {
						require.Equal(t, want, got, "seed %d: %+v %+v", seed, comm, call)
						hasRule = true
						decided++
					}
				}
				require.True(t, hasRule || got.AsksNothing(), seed)
			}
		}
	}
	t.Logf("%d merged, %d conflicts, %d calls decided by a rule", merged, refused, decided)
	assert.Greater(t, min(merged, refused, decided/100), 10)
}
