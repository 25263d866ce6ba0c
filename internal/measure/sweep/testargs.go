package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A testOption is an option of nccl-tests.
type testOption struct{ short, long string }

var (
	gpusOption     = testOption{"-g", "--ngpus"}
	threadsOption  = testOption{"-t", "--nthreads"}
	registerOption = testOption{"-R", "--local_register"}
	graphOption    = testOption{"-G", "--cudagraph"}
)

// reservedTestOptions would undo the sweep's own options, or make its times useless.
var reservedTestOptions = []struct {
	testOption
	reason string
}{
	{testOption{"-b", "--minbytes"}, "use --min-size"},
	{testOption{"-e", "--maxbytes"}, "use --max-size"},
	{testOption{"-f", "--stepfactor"}, "use --factor"},
	{testOption{"-i", "--stepbytes"}, "use --factor"},
	{testOption{"-c", "--check"}, "validation stays on"},
	{testOption{"-m", "--agg_iters"}, "it hides the size from the tuner"},
	{testOption{"-C", "--report_cputime"}, "CPU times say nothing about the collective"},
}

// cutOption splits an argument into an option's name and the value that is joined to it, if any.
func cutOption(arg string) (name, value string) {
	if strings.HasPrefix(arg, "--") {
		name, value, _ = strings.Cut(arg, "=")
		return name, value
	}
	length := min(len("-x"), len(arg))
	return arg[:length], arg[length:]
}

func (o testOption) isNamed(name string) bool { return name == o.short || name == o.long }

func checkTestArgs(args []string) error {
	for _, arg := range args {
		name, _ := cutOption(arg)
		for _, reserved := range reservedTestOptions {
			if reserved.isNamed(name) {
				return fmt.Errorf("%s cannot be passed to nccl-tests: %s", name, reserved.reason)
			}
		}
	}
	return nil
}

// numberIn returns the option's last value among some arguments, or 0 if it has none.
func (o testOption) numberIn(args []string) int {
	for i, arg := range slices.Backward(args) {
		name, value := cutOption(arg)
		if !o.isNamed(name) {
			continue
		}
		if value == "" && i+1 < len(args) {
			value = args[i+1]
		}
		number, _ := strconv.Atoi(value) // nccl-tests too reads what is no number as 0
		return number
	}
	return 0
}

// RanksPerProcess returns how many ranks each of the launcher's processes runs.
func (p *Plan) RanksPerProcess() int {
	return max(1, gpusOption.numberIn(p.TestArgs)) * max(1, threadsOption.numberIn(p.TestArgs))
}

// registersBuffers reports whether NCCL tells the tuner that the benchmark's buffers are registered.
func (p *Plan) registersBuffers() bool {
	return registerOption.numberIn(p.TestArgs) > 0 || graphOption.numberIn(p.TestArgs) > 0
}
