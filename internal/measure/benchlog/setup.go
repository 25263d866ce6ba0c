package benchlog

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/measure/sample"
)

// setupOf works out a run's setup, or returns the first reason why the run cannot give a rule.
// It leaves out the settings, which depend on what was forced.
func (f *file) setupOf(run *loggedRun) (sample.Setup, error) {
	if err := cmp.Or(checkOptions(run), checkRows(&run.rows)); err != nil {
		return sample.Setup{}, err
	}
	target, err := f.targetOf(run)
	if err != nil {
		return sample.Setup{}, err
	}
	modes := slices.Clone(run.modes)
	if run.devices.isSplit() {
		modes = append(modes, modeSplit)
	}
	// The text and the JSON of a run tell its modes in different orders.
	slices.SortFunc(modes, func(a, b string) int {
		return cmp.Or(slices.Index(modeOrder, a)-slices.Index(modeOrder, b), cmp.Compare(a, b))
	})
	return sample.Setup{
		Collective: target.Collective,
		Nodes:      target.Nodes,
		Ranks:      target.Ranks,
		PipeOps:    config.Any,
		GPU:        origin.JoinGPUs(run.devices.models()),
		NCCL:       run.library(),
		Modes:      strings.Join(modes, ", "),
		BaseTuner:  run.baseTuner(),
	}, nil
}

func (run *loggedRun) baseTuner() string {
	if run.sweep == nil {
		return ""
	}
	return run.sweep.BaseTuner
}

func (f *file) targetOf(run *loggedRun) (target sample.Target, err error) {
	target.Ranks, err = run.countRanks()
	if err != nil {
		return target, err
	}
	target.Collective, err = run.collective(f.names)
	if err != nil {
		return target, err
	}
	if run.sweep == nil {
		if err := run.checkBandwidths(target); err != nil {
			return target, err
		}
	}
	target.Nodes, err = f.countNodes(run, target.Ranks)
	return target, err
}

// library returns the library and its release, as sample.Setup.NCCL spells them.
func (run *loggedRun) library() string {
	isAMD := func(model string) bool { return strings.HasPrefix(model, "AMD ") }
	if run.isRCCL || slices.ContainsFunc(run.devices.models(), isAMD) {
		return sample.RCCLRelease(run.release)
	}
	return run.release
}

// collective asks the names only if the log names no operation, as is the case before nccl-tests 2.16.7.
func (run *loggedRun) collective(names []string) (config.Collective, error) {
	operation, _, _ := strings.Cut(run.benchmark, benchmarkSuffix)
	if isOperation(operation) {
		return parseOperation(operation)
	}
	return collectiveFromNames(names)
}

// operationAliases are the short forms that MPI and people use.
var operationAliases = map[string]string{
	"bcast": "broadcast", "allred": "allreduce", "allgath": "allgather",
	"redscat": "reducescatter", "redscatter": "reducescatter", "reducescat": "reducescatter",
	"a2a": "alltoall", "all2all": "alltoall",
}

func parseOperation(word string) (config.Collective, error) {
	return config.ParseCollective(cmp.Or(operationAliases[word], word))
}

// isOperation reports whether a word is a collective, or an operation that NCCL never tunes, such as alltoall.
func isOperation(word string) bool {
	_, err := parseOperation(word)
	_, untuned := errors.AsType[config.UntunedError](err)
	return err == nil || untuned
}
