package benchlog

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotuner/config"
)

func TestAlgoAndProtoAreReadWithNCCLsGrammar(t *testing.T) {
	for _, c := range []struct {
		collective        config.Collective
		algo, proto, want string
	}{
		{config.AllReduce, "allreduce:tree", "", "tree/*"},
		{config.AllReduce, "ring;AllReduce:Tree;broadcast:ring", "simple;allgather:LL", "tree/simple"},
		{config.AllGather, "ring;allreduce:tree", "simple;allgather:LL", "ring/ll"},
		{config.AllGather, "allreduce:tree", "", "default"},
		{config.AllReduce, "", "^LL,LL128", "*/simple"},
		{config.AllReduce, "^ring,nvls,nvlstree,collnetdirect,collnetchain", "", "tree/*"},
		{config.AllGather, "tree,ring", "", "ring/*"},
		{config.AllReduce, "nvls", "^LL128", "nvls/*"},
		{config.Broadcast, "^tree", "", "default"},
		{config.AllReduce, "^tree", "", "unclear"},
		{config.AllReduce, "tree", "^LL128", "unclear"},
		{config.AllReduce, "tree,ring", "", "unclear"},
		{config.AllReduce, "three", "", "unclear"},
	} {
		var e environment
		e.set(algoVariable, c.algo)
		e.set(protoVariable, c.proto)
		e.narrowTo(c.collective)
		l := e.label(c.collective)
		got := l.candidate().String()
		if l.ambiguous {
			got = "unclear"
		}
		assert.Equal(t, c.want, got, c)
	}
}

func TestAnOptionThatIsNotKnownIsAMode(t *testing.T) {
	for command, want := range map[string][]string{
		"-b 8 -e1G --stepfactor=2 -g 8 -J out.json -R 0 -r -1": {"-r -1"},
		"-D 1 -V32 -x 1 -x 2":             {"-D 1", "-V 32", "-x 2"},
		"--new_kernel --local_register 2": {"--new_kernel", modeSymmetric},
	} {
		run := newLoggedRun()
		run.readArguments(strings.Fields("all_reduce_perf " + command))
		assert.Equal(t, want, slices.Sorted(slices.Values(run.modes)), command)
	}

	run := newLoggedRun()
	run.readOptions(strings.Fields("nThread 1 nGpus 8 minBytes 8 step: 2(factor) warmup iters: 5 iters: 50 " +
		"agg iters: 1 validation: 1 graph: 0 unalign: 0 new kernel: fused"))
	assert.Equal(t, []string{"50 iterations", "newkernel fused"}, run.modes)
}
