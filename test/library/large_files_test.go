package library_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

const numGeneralRules = 15_000

// generalRules returns rules for every collective that go through all cells. Their sizes end below twice their count.
func generalRules(bounds func(i int) (low, high int)) string {
	var text strings.Builder
	for i := range numGeneralRules {
		low, high := bounds(i)
		cell := config.CellAt(i % config.NumCells)
		fmt.Fprintf(&text, "*,%d,%d,%s,%s,*,*,*\n", low, high, cell.Algorithm, cell.Protocol)
	}
	return text.String()
}

func nestedBounds(i int) (low, high int) { return numGeneralRules - i, numGeneralRules + i }
func tiledBounds(i int) (low, high int)  { return 2 * i, 2*i + 1 }

// specificRules returns a rule for each collective, regBuff value and common numPipeOps.
func specificRules(bounds string) string {
	var text strings.Builder
	for collective := range config.AnyCollective.Each() {
		for regBuff := range 2 {
			for pipeOps := 1; pipeOps <= match.CommonPipeOps; pipeOps++ {
				fmt.Fprintf(&text, "%s,%s,nvls,*,%d,*,*,%d,%d\n", collective, bounds, pipeOps, pipeOps, regBuff)
			}
		}
	}
	return text.String()
}

// It runs alone, because the collector falls behind on a busy machine.
func TestSpecificRulesDoNotMultiplyPeakMemory(t *testing.T) {
	peakKiB := func(rules string) uint64 {
		h := nativeHost(t, rules).Open(0)
		mustInit(t, h, 0)
		return hostStatus(t, h, "VmHWM")
	}
	for name, general := range map[string]string{
		"nested": generalRules(nestedBounds),
		"tiled":  generalRules(tiledBounds),
	} {
		limit := 3 * peakKiB(general)
		for _, bounds := range []string{"0,max", "15000,15000"} {
			assert.Less(t, peakKiB(specificRules(bounds)+general), limit, "%s, %s first", name, bounds)
			assert.Less(t, peakKiB(general+specificRules(bounds)), limit, "%s, %s last", name, bounds)
		}
	}
}

// Most of this file's calls have no complete layer, so the lookup merges their parts.
func TestFileBeyondTheBudgetDecidesLikeAnyOther(t *testing.T) {
	t.Parallel()
	text := specificRules("10000,20000") + generalRules(tiledBounds) + specificRules("0,max")
	file, err := config.Parse("", []byte(text))
	require.NoError(t, err)
	comm := match.Comm{Nodes: 2, Ranks: 16}
	g := harness.NewGenerator(1, 0)
	for _, statsDir := range []string{"", "stats"} {
		h := tunerWith(t, text, "NCCL_GOTUNER_STATS_DIR="+statsDir)
		for range 10 {
			costs := g.Costs()
			h.Offer(costs)
			for range 30 {
				call := g.Call(comm)
				call.Bytes = g.Uint64N(3 * numGeneralRules)
				want, _ := match.Decide(file.Rules, config.FallbackRingSimple, comm, call, costs)
				require.Equal(t, want, h.Ask(0, call), "%+v", call)
			}
		}
	}
}

func TestFileOfBadLinesFailsInitWithOneMessage(t *testing.T) {
	t.Parallel()
	h := hostWith(t, treeRule+strings.Repeat("x\n", 200_000))
	assert.Equal(t, harness.InvalidUsage, h.Init(0, 2, 16))
	require.Len(t, h.Warnings, 1)
	assert.Contains(t, h.Warnings[0], "rules.conf: has more than 100000 bad lines")
}
