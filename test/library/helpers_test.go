// Package library_test drives the built library through the C host, with a fresh process per case.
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

const (
	ruleFile   = "rules.conf"
	treeRule   = "allreduce,0,max,tree,ll,-1,-1,-1\n"
	ringSimple = "ring/simple"
	untouched  = "NCCL's choice"
)

// hostWith returns a host that has opened the library, with the rules in a named file.
func hostWith(t *testing.T, rules string, env ...string) *harness.Host {
	t.Helper()
	return unopenedHostWith(t, harness.Library(t), rules, env...).Open(0)
}

func unopenedHostWith(t *testing.T, library, rules string, env ...string) *harness.Host {
	t.Helper()
	h := harness.StartHost(t, library, append([]string{"NCCL_TUNER_CONFIG_FILE=" + ruleFile}, env...)...)
	harness.WriteFile(t, h.Dir, ruleFile, rules)
	return h
}

// tunerWith also makes a communicator of 2 nodes and 16 ranks in slot 0.
func tunerWith(t *testing.T, rules string, env ...string) *harness.Host {
	t.Helper()
	h := hostWith(t, rules, env...)
	mustInit(t, h, 0)
	return h
}

func mustInit(t *testing.T, h *harness.Host, slot int) {
	t.Helper()
	require.Equal(t, harness.Success, h.Init(slot, 2, 16), h.Warnings)
}

func call(collective config.Collective, bytes uint64) match.Call {
	return match.Call{Collective: collective, Bytes: bytes, PipeOps: 1}
}

func allreduce(h *harness.Host, slot int, bytes uint64) string {
	return h.Ask(slot, call(config.AllReduce, bytes)).String()
}

func offerAllBut(cells ...config.Cell) match.Costs {
	costs := harness.OfferAll()
	for _, cell := range cells {
		costs[cell.Algorithm][cell.Protocol] = -1
	}
	return costs
}

// manyRules gives each KiB of allreduce a rule of its own.
func manyRules(count int, cell string) string {
	var rules strings.Builder
	for i := range count {
		fmt.Fprintf(&rules, "allreduce,%d,%d,%s,-1,-1,-1\n", i<<10, i<<10+1023, cell)
	}
	return rules.String()
}
