package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
)

const (
	header = "collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks\n"
	rule   = "allreduce,0,1K,tree,ll,*,*,*\n"
)

func parse(t testing.TB, text string) *config.File {
	t.Helper()
	file, err := config.Parse("test", []byte(text))
	require.NoError(t, err)
	return file
}

func problemLines(file *config.File) (lines []int) {
	for _, problem := range file.Problems {
		lines = append(lines, problem.Line)
	}
	return lines
}

func TestBrokenRuleIsNeverTakenForATitle(t *testing.T) {
	for _, broken := range []string{"alreduce,0,1K,tree,ll,*,*,*", "allreduce,0,1K", `allreduce,"0,1K,tree,ll,*,*,*`} {
		assert.Equal(t, []int{1}, problemLines(parse(t, broken+"\n"+header+rule)), broken)
	}
	assert.Equal(t, []int{1}, problemLines(parse(t, "A title without a header\n"+rule)))
	assert.Equal(t, []int{2}, problemLines(parse(t, header+"A title below the header\n"+rule)))
}

func TestFaultyHeaderGuessesNothing(t *testing.T) {
	for faulty, want := range map[string]string{
		strings.Replace(header, "nRanks", "nRanks,regBuf", 1): "did you mean regBuff?",
		strings.Replace(header, "nRanks", "nNodes", 1):        "names nNodes twice",
		strings.Replace(header, ",channels", "", 1):           "lacks channels",
	} {
		file := parse(t, faulty+rule)
		assert.Empty(t, file.Rules)
		assert.Equal(t, []int{1, 2}, problemLines(file))
		assert.Contains(t, file.Problems[0].Cause, want)
	}
}

func TestProblemNamesTheColumnAsItStandsInTheFile(t *testing.T) {
	file := parse(t, "protocol,collective_type,min_bytes,max_bytes,algorithm,channels,nNodes,nRanks\n"+
		"fast,allreduce,0,1,tree,1,1,1")
	require.Len(t, file.Problems, 1)
	assert.Equal(t, 1, file.Problems[0].Column)
}

func TestGarbageKeepsTheEarliestProblemsAndEveryRule(t *testing.T) {
	file := parse(t, strings.Repeat("x\nx,0,1,tree,ll,1,1,1\n"+rule, 2000))
	assert.Equal(t, 4000, file.BadLines)
	assert.Len(t, file.Rules, 2000)
	assert.Equal(t, 6000, file.Rules[1999].Line)
	assert.Len(t, file.Problems, 1000)
	assert.Equal(t, []int{1, 2, 4, 5}, problemLines(file)[:4])
}

func TestTooManyBadLinesRefuseTheFile(t *testing.T) {
	const limit = 100_000 // as docs/rules.md says
	for _, bad := range []string{"x\n", "allreduce,x,1,tree,ll,1,1,1\n", "a\"\n"} {
		atLimit := rule + strings.Repeat(bad, limit)
		file := parse(t, atLimit)
		assert.Equal(t, limit, file.BadLines)
		assert.Len(t, file.Rules, 1)

		_, err := config.Parse("test", []byte(atLimit+bad))
		assert.ErrorContains(t, err, "test: has more than 100000 bad lines")
		assert.ErrorContains(t, err, "the first is line 2: "+file.Problems[0].String())
	}
}

func TestRefusalStopsAtTheLimit(t *testing.T) {
	allocations := func(lines int) float64 {
		contents := []byte(strings.Repeat("x\n", lines))
		return testing.AllocsPerRun(1, func() {
			_, err := config.Parse("test", contents)
			require.Error(t, err)
		})
	}
	assert.InEpsilon(t, allocations(100_001), allocations(2_000_000), 0.01)
}

func TestOneHugeLineIsOneProblem(t *testing.T) {
	file := parse(t, strings.Repeat("x", config.MaxFileBytes/2)+"\n# "+strings.Repeat("x", 1<<20)+"\n"+rule)
	assert.Equal(t, []int{1}, problemLines(file))
	assert.Len(t, file.Rules, 1)
}

func TestInlineCommentKeepsItsSemicolonWhenThereAreLines(t *testing.T) {
	file, err := config.ParseInline("test", "# retired; "+rule+rule)
	require.NoError(t, err)
	assert.Len(t, file.Rules, 1)
	assert.Empty(t, file.Problems)
}

// Users have these values pinned in their jobs. They must never change.
func TestFingerprintIsStable(t *testing.T) {
	assert.Equal(t, "47dc540c94ceb704", config.Fingerprint(nil, config.FallbackRingSimple))
	rules := parse(t, "allgather,1K/rank,4G,pat,simple,8,2..8,16..,3,1\n*,0,max,*,*,*,*,*").Rules
	assert.Equal(t, "0bbda72da42ffc07", config.Fingerprint(rules, config.FallbackNCCL))
}

func TestFingerprintSeesEveryColumnAndTheOrder(t *testing.T) {
	base := strings.Split("allreduce,1,9,tree,ll,1,1,2,1,1", ",")
	texts := []string{strings.Join(base, ","), rule + "*,0,1,*,*,*,*,*", "*,0,1,*,*,*,*,*\n" + rule}
	for column, others := range [][]string{
		{"reduce", "*"}, {"2", "1/rank"}, {"8", "9/rank"}, {"ring", "*"}, {"simple", "*"},
		{"2", "*"}, {"1..2", "*"}, {"2..", "1..2"}, {"2", "*"}, {"0", "*"},
	} {
		for _, other := range others {
			cells := append([]string{}, base...)
			cells[column] = other
			texts = append(texts, strings.Join(cells, ","))
		}
	}
	seen := map[string]bool{}
	for _, text := range texts {
		seen[config.Fingerprint(parse(t, text).Rules, config.FallbackNCCL)] = true
	}
	assert.Len(t, seen, len(texts))
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		rule, header + rule, "Title\n" + header + "*;1.5K/rank;max;none;ll;any;2..;..8", "\xff\xfea\x00,\x00",
		"\"a\" ,\"# b\nallreduce\t0\t1,024\t\t\t\t\t\t1\t0\r",
		"reduce,0,4.29497E+09,0,ll,128,0,#N/A", "*,max,max/rank,*,*,0,1..,1",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		file, err := config.Parse("fuzz", contents)
		if err != nil {
			require.ErrorContains(t, err, "binary")
			return
		}
		for _, rule := range file.Rules {
			require.LessOrEqual(t, int(rule.Choice.Channels), config.MaxChannels)
			require.NotContains(t, problemLines(file), rule.Line)
			rule.Line = 1
			require.Equal(t, []config.Rule{rule}, parse(t, rule.String()).Rules, "a rule must survive being written")
		}
		for _, problem := range file.Problems {
			require.NotContains(t, problem.Cause, "\n")
		}
	})
}

func BenchmarkRuleString(b *testing.B) {
	written := parse(b, "allreduce,4097,8K,ring,simple,8,2,8..,1,-1").Rules[0]
	for b.Loop() {
		_ = written.String()
	}
}

func BenchmarkParse(b *testing.B) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "allreduce,%d,%d,ring,simple,-1,-1,8,-1,-1\n", i*4096, i*4096+4095)
	}
	for b.Loop() {
		parse(b, text.String())
	}
}

func TestTheSizesThatWePrintAreRead(t *testing.T) {
	for _, size := range []uint64{40<<10 + 1, 4<<20 - 1, 1025, 2047, 1<<50 + 1, 1<<60 - 1, 1<<60 + 1, 1<<64 - 1025} {
		got, err := config.ParseSize(config.FormatEdge(size))
		require.NoError(t, err)
		assert.Equal(t, size, got)
	}
	for _, text := range []string{"0K-1", "16E+1", "4+1", "4K+2", "4K+1+1", "K+1", "1.5E+1"} {
		_, err := config.ParseSize(text)
		assert.Error(t, err, text)
	}
}

func TestANoteWithALineBreakIsNamed(t *testing.T) {
	file, err := config.Parse("", []byte("collective,min_bytes,max_bytes,algo,proto,channels,nodes,ranks,notes\n"+
		"allreduce,40K+1,4M-1,tree,ll,*,*,*,\"first\nsecond\"\n"))
	require.NoError(t, err)
	require.NotEmpty(t, file.Problems)
	for _, problem := range file.Problems {
		assert.Contains(t, problem.Cause, "line break")
	}
}
