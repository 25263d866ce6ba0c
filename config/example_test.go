package config_test

import (
	"fmt"
	"log"

	"gotuner/config"
)

// A bad line becomes a problem, and the other lines still apply.
func ExampleParse() {
	file, err := config.Parse("tuner.conf", []byte(`# Small messages first.
AllReduce, 0, 65536, Tree, LL, -1, -1, -1
allreduce, 64K, max, ring, simpel, *, *, *
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, rule := range file.Rules {
		fmt.Printf("line %d: %s\n", rule.Line, rule)
	}
	for _, problem := range file.Problems {
		fmt.Printf("line %d: %s\n", problem.Line, problem)
	}
	// Output:
	// line 2: allreduce,0,64K,tree,ll,*,*,*
	// line 3: column 5: protocol: unknown protocol "simpel"; did you mean simple?
}

// Build a rule by narrowing CatchAll, so that the conditions that you leave alone are wildcards.
func ExampleRule() {
	rule := config.CatchAll()
	rule.Collective = config.AllReduce
	rule.Max = config.Bound{Bytes: 64 << 10}
	rule.Choice.Cell = config.Cell{Algorithm: config.Tree, Protocol: config.LL}
	fmt.Println(rule)

	// This literal asks for a numPipeOps of 0, which no collective has.
	literal := config.Rule{Collective: rule.Collective, Max: rule.Max, Choice: rule.Choice}
	fmt.Println(literal)
	// Output:
	// allreduce,0,64K,tree,ll,*,*,*
	// allreduce,0,64K,tree,ll,*,*,*,0,0
}

func ExampleParseCells() {
	rule, err := config.ParseCells(map[string]string{
		"collective": "all_gather",
		"min_bytes":  "0",
		"max_bytes":  "256K/rank",
		"algorithm":  "PAT",
		"protocol":   "Simple",
		"channels":   "*",
		"nodes":      "16..",
		"ranks":      "*",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rule)
	// Output: allgather,0,256K/rank,pat,simple,*,16..,*
}

// Two spellings of the same rules have the same fingerprint.
func ExampleFingerprint() {
	for _, text := range []string{"allreduce,0,65536,tree,ll,-1,-1,-1", "AllReduce, 0, 64K, Tree, LL, *, *, *"} {
		file, err := config.ParseInline("rules", text)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(config.Fingerprint(file.Rules, config.FallbackRingSimple))
	}
	// Output:
	// 295bb7ea122894d4
	// 295bb7ea122894d4
}
