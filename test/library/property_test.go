package library_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotuner/config"
	"gotuner/match"
	"gotuner/test/harness"
)

func TestLibraryAgreesWithThePlainDefinition(t *testing.T) {
	t.Parallel()
	for seed := range uint64(16) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			count := []int{3, 30, 300, 3000}[seed%4]
			g := harness.NewGenerator(seed, count)
			rules := g.Rules(count)
			fallback := config.Fallback(seed / 4 % 2)
			var text strings.Builder
			for _, rule := range rules {
				fmt.Fprintln(&text, rule)
			}
			// Counting takes another path through the lookup.
			statsDir := []string{"", "stats"}[seed/8]
			h := hostWith(t, text.String(), "NCCL_GOTUNER_STRICT=1", "NCCL_GOTUNER_FALLBACK="+fallback.String(),
				"NCCL_GOTUNER_STATS_DIR="+statsDir)
			for slot := range 3 {
				comm := g.Comm()
				require.Equal(t, harness.Success, h.Init(slot, comm.Nodes, comm.Ranks), h.Warnings)
				for range 12 {
					costs := g.Costs()
					h.Offer(costs)
					for range 60 {
						call := g.Call(comm)
						want, _ := match.Decide(rules, fallback, comm, call, costs)
						if got := h.Ask(slot, call); got != want {
							t.Fatalf("%+v %+v %v: got %#v, want %#v", comm, call, costs, got, want)
						}
					}
				}
			}
		})
	}
}
