package match_test

import (
	"fmt"
	"log"

	"gotuner/config"
	"gotuner/match"
)

// The first rule matches, but NCCL does not offer its cell, so the second gets its turn.
func ExampleDecide() {
	file, err := config.ParseInline("rules", "allreduce,0,max,nvls,simple,*,*,*; allreduce,0,1M,tree,*,4,*,*")
	if err != nil {
		log.Fatal(err)
	}
	// A row per algorithm, and a column for each of LL, LL128 and Simple. A negative cost means "not offered".
	costs := match.Costs{
		config.Tree: {12, 9, 20},
		config.Ring: {15, 11, 8},
		config.NVLS: {-1, -1, -1},
	}
	comm := match.Comm{Nodes: 2, Ranks: 16}
	for _, bytes := range []uint64{64 << 10, 1 << 30} {
		call := match.Call{Collective: config.AllReduce, Bytes: bytes, PipeOps: 1}
		choice, rule := match.Decide(file.Rules, config.FallbackRingSimple, comm, call, costs)
		if rule != nil {
			fmt.Printf("%s: %s by line %d\n", config.FormatSize(bytes), choice, rule.Line)
		} else {
			fmt.Printf("%s: %s by the fallback\n", config.FormatSize(bytes), choice)
		}
	}
	// Output:
	// 64K: tree/ll128 (4 ch) by line 2
	// 1G: ring/simple by the fallback
}

// Test tells which condition keeps a rule from matching.
func ExampleTest() {
	comm := match.Comm{Nodes: 2, Ranks: 16}
	call := match.Call{Collective: config.AllReduce, Bytes: 1024, PipeOps: 1}

	narrowed := config.CatchAll()
	narrowed.Collective = config.AllReduce
	fmt.Println(match.Test(&narrowed, comm, call) == match.Matches)

	// A literal that leaves out PipeOps asks for a numPipeOps of 0.
	literal := config.Rule{Collective: config.AllReduce, Max: config.Bound{Bytes: 4096}}
	fmt.Println(match.Test(&literal, comm, call) == match.OtherPipeOps)
	// Output:
	// true
	// true
}
