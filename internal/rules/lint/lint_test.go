package lint_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/internal/rules/lint"
	"gotuner/match"
)

func parse(t testing.TB, rules string) *config.File {
	file, err := config.ParseInline("f", rules)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	return file
}

func TestWarnings(t *testing.T) {
	for rules, want := range map[string]string{
		"broadcast,0,max,tree,simple,*,*,*":    "1 never offers tree/simple for broadcast",
		"allreduce,0,max,nvls,ll,*,*,*":        "1 never offers nvls/ll",
		"*,0,max,pat,ll128,*,*,*":              "1 never offers pat/ll128",
		"*,0,max,tree,*,*,*,*":                 "",
		"allreduce,0,max,nvls_tree,*,*,1,*":    "1 on one node",
		"allreduce,0,0,ring,ll,*,*,*":          "1 write max",
		"allreduce,0,max,ring,ll,*,*,1":        "1 one rank",
		"allreduce,0,max,ring,ll,*,16,2":       "1 more nodes than ranks",
		"allreduce,0,max,ring,ll,*,*,*,0":      "1 at least 1",
		"allreduce,0,max,ring,ll,*,*,*,*,1":    "1 regBuff",
		"allreduce,0,4294967295,ring,ll,*,*,*": "1 4 GiB",

		"allreduce,0,4294967295,ring,ll,*,*,*; allreduce,4G,max,ring,simple,*,*,*": "",
		"reduce,0,1M,ring,ll,*,*,*,*,0; reduce,0,1M,ring,ll,*,*,*,*,1":             "",
		"allreduce,0,1M,ring,simple,*,*,*; allreduce,1K,2K,tree,ll,*,2,16":         "2 hidden by line 1",
		"allreduce,0,1M,nvls,simple,*,*,*; allreduce,0,1M,ring,simple,*,*,*":       "",
		"allreduce,0,1M,ring,ll128,*,*,*; allreduce,0,1M,ring,*,*,*,*":             "",
		"allreduce,0,1M,nvls,*,*,*,*; allreduce,0,1M,nvls,simple,4,*,*":            "2 hidden by line 1",
		"*,0,max,tree,ll,*,*,*; reduce,0,1M,ring,ll,*,*,*":                         "",
		"*,0,max,*,*,*,*,*; reduce,0,1M,*,*,4,*,*":                                 "2 hidden by line 1",
		"reduce,0,1M,ring,ll,*,*,*,1; reduce,0,1M,ring,simple,*,*,*":               "",
		"reduce,0,2K/rank,ring,ll,*,*,*; reduce,1K/rank,2K/rank,ring,ll,*,*,*":     "2 hidden by line 1",
		"reduce,0,2K/rank,ring,ll,*,*,*; reduce,0,4K,ring,ll,*,*,*":                "2 hidden by line 1",
		"reduce,0,2K/rank,ring,ll,*,*,*; reduce,0,5K,ring,ll,*,*,*":                "",

		"reduce,0,9,ring,ll,*,*,*; reduce,10,20,ring,ll,*,*,*; reduce,5,15,*,simple,*,*,*": "3 lines 1, 2 together",
		"reduce,0,9,ring,ll,*,*,*; reduce,11,20,ring,ll,*,*,*; reduce,5,15,*,simple,*,*,*": "",

		"reduce,0,9,ring,ll,*,1..4,*; reduce,0,9,ring,ll,*,5..,*; " +
			"reduce,0,9,ring,simple,*,*,*": "3 lines 1, 2 together",
		"reduce,0,1K/rank,ring,ll,*,*,*; reduce,1K/rank,max,ring,ll,*,*,*; " +
			"reduce,0,1G,ring,ll,2,*,*": "3 lines 1, 2 together",
		"reduce,0,1K/rank,ring,ll,*,*,*; reduce,1025/rank,max,ring,ll,*,*,*; " +
			"reduce,0,1G,ring,ll,2,*,*": "",
	} {
		findings := lint.Check(parse(t, rules), config.FallbackNCCL)
		line, text, warns := strings.Cut(want, " ")
		if !warns {
			assert.Empty(t, findings, rules)
		} else if assert.Len(t, findings, 1, rules) {
			assert.Contains(t, findings[0].String(), "f:"+line+": warning: ", rules)
			assert.Contains(t, findings[0].Message, text, rules)
		}
	}
}

func TestUnsafeChannels(t *testing.T) {
	for rules, want := range map[string]string{
		"allgather,0,max,ring,simple,16,*,*": "",
		"broadcast,0,max,ring,simple,64,*,*": "",
		"broadcast,0,max,ring,simple,65,*,*": "1 too-many-channels",
		"*,0,max,ring,simple,127,*,*":        "1 too-many-channels",
	} {
		var got []string
		for _, finding := range lint.Check(parse(t, rules), config.FallbackNCCL) {
			got = append(got, fmt.Sprint(finding.Line, " ", finding.Kind))
		}
		assert.Equal(t, want, strings.Join(got, ", "), rules)
	}
}

func TestGapsLeftToTheFallback(t *testing.T) {
	const others = ";broadcast,0,max,*,*,*,*,*;reduce,0,max,*,*,*,*,*" +
		";allgather,0,max,*,*,*,*,*;reducescatter,0,max,*,*,*,*,*"
	for _, c := range []struct{ rules, want string }{
		{rules: "*,1,max,ring,ll,*,*,*"},
		{rules: "*,0,1K/rank,ring,ll,*,*,*;*,1K/rank,max,ring,simple,*,*,*"},
		{rules: "*,0,max,ring,ll,*,1,*;*,0,max,ring,ll,*,2..,*"},
		{
			rules: "allreduce,0,max,ring,ll,*,*,*",
			want:  "f:1: warning: all sizes of broadcast, reduce, allgather, reducescatter fall back",
		},
		{
			rules: "allreduce,0,1K,ring,ll,*,*,*;allreduce,1M,1G,ring,ll,*,*,*" + others,
			want:  "f:2: warning: allreduce sizes 1K+1 to 1M-1, 1G+1 to max fall back",
		},
		{
			rules: "allreduce,0,max,ring,ll,*,1..4,*;allreduce,0,max,ring,ll,*,6..,*" + others,
			want:  "sizes 1 to max fall back to Ring/Simple, for example with 5 nodes",
		},
	} {
		findings := lint.Check(parse(t, c.rules), config.FallbackRingSimple)
		if c.want == "" {
			assert.Empty(t, findings, c.rules)
		} else if assert.Len(t, findings, 1, c.rules) {
			assert.Contains(t, findings[0].String(), c.want)
		}
	}
}

// certainCellsAnd returns costs that offer allreduce's certain cells, and one more.
func certainCellsAnd(extra config.Cell) match.Costs {
	costs := make(match.Costs, config.NumAlgorithms)
	for index := range config.NumCells {
		cell := config.CellAt(index)
		cost := float32(-1)
		if cell == extra || cell.Availability(config.AllReduce) == config.Always {
			cost = 1
		}
		costs[cell.Algorithm] = append(costs[cell.Algorithm], cost)
	}
	return costs
}

// smallWorld returns communicators and calls that reach beyond every bound of the random rules below.
func smallWorld() (comms []match.Comm, calls []match.Call) {
	for nodes := 1; nodes <= 4; nodes++ {
		for ranks := max(nodes, 2); ranks <= 5; ranks++ {
			comms = append(comms, match.Comm{Nodes: nodes, Ranks: ranks})
		}
	}
	for bytes := uint64(1); bytes <= 24; bytes++ {
		for pipeOps := 1; pipeOps <= 2; pipeOps++ {
			calls = append(calls,
				match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: pipeOps},
				match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: pipeOps, RegBuff: true})
		}
	}
	return comms, calls
}

// winners tries every call of a small world, with each uncertain cell offered alone and with none.
func winners(rules []config.Rule) map[int]bool {
	won := map[int]bool{}
	comms, calls := smallWorld()
	for _, extra := range append(config.AllReduce.Cells(), config.LeaveToNCCL()) {
		costs := certainCellsAnd(extra)
		for _, comm := range comms {
			for _, call := range calls {
				if _, rule := match.Decide(rules, config.FallbackNCCL, comm, call, costs); rule != nil {
					won[rule.Line] = true
				}
			}
		}
	}
	return won
}

func TestHiddenRulesAreExactlyThoseThatNeverWin(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	hidden := 0
	for round := range 60 {
		// With per-rank bounds the search may miss a hidden rule, but must still blame no live one.
		exact := round%2 == 0
		units := []string{"", ""}
		if !exact {
			units = append(units, "/rank")
		}
		var text string
		for range 14 {
			low := r.IntN(4)
			unit := pick(units...)
			text += fmt.Sprintf("allreduce,%d%s,%d%[2]s,%[4]s,*,%s,%s,%s,%s;", low, unit, low+1+r.IntN(3),
				pick("ring,ll", "nvls,simple", "tree,ll128", "*,ll128", "*,*", "ring,*"),
				pick("*", "*", "1", "2..3", "2.."), pick("*", "*", "2..3", "4.."),
				pick("*", "*", "1"), pick("*", "*", "0", "1"))
		}
		file := parse(t, text)
		won := winners(file.Rules)
		blamed := map[int]bool{}
		for _, f := range lint.Check(file, config.FallbackNCCL) {
			blamed[f.Line] = blamed[f.Line] || f.Kind == "hidden"
		}
		for _, rule := range file.Rules {
			if blamed[rule.Line] {
				hidden++
			}
			if exact || blamed[rule.Line] {
				require.NotEqual(t, won[rule.Line], blamed[rule.Line], "line %d of %s", rule.Line, text)
			}
		}
	}
	assert.Greater(t, hidden, 100)
}

func BenchmarkCheck(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	cells := []string{"ring,ll", "ring,ll128", "nvls,simple", "tree,simple"}
	for name, line := range map[string]func(i int) string{
		"tiled":  func(i int) string { return fmt.Sprintf("*,%d,%d,ring,ll,*,*,*", i*10, i*10+9) },
		"nested": func(i int) string { return fmt.Sprintf("*,%d,%d,%s,*,*,*", 100_000-i, 100_000+i, cells[i%4]) },
		"shapes": func(i int) string { return fmt.Sprintf("*,0,max,ring,ll,*,%d,%d", 1+i%300, 300+i/300) },
		"random": func(i int) string {
			low := r.IntN(1 << 30)
			nodes := 1 + r.IntN(64)
			unit := ""
			if i%100 == 99 {
				unit = "/rank"
			}
			return fmt.Sprintf("%s,%d,%d%s,%s,*,%d..%d,*,%d,%d", config.Collective(i%5), low, low+r.IntN(1<<28), unit,
				cells[r.IntN(4)], nodes, nodes+r.IntN(8), []int{-1, 1, 2}[r.IntN(3)], r.IntN(3)-1)
		},
	} {
		var text strings.Builder
		for i := range 100_000 {
			text.WriteString(line(i) + ";")
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, finding := range lint.Check(parse(b, text.String()), config.FallbackRingSimple) {
					if finding.Kind == "unchecked" {
						b.Log(finding)
					}
				}
			}
		})
	}
}
