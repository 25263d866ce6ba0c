package benchlog

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// setup works out the run's setup. Its nodes or ranks are 0 if the log does not tell them.
// The names are those of the file and its folders.
func (run *loggedRun) setup(names []string) (sample.Setup, error) {
	collective, err := run.collective(names)
	if err != nil {
		return sample.Setup{}, err
	}
	return sample.Setup{
		Collective: collective,
		Nodes:      cmp.Or(run.reportedNodes, len(run.hosts())),
		Ranks:      cmp.Or(run.reportedRanks, len(run.devices)*run.ranksPerDevice),
		PipeOps:    config.Any,
		GPU:        strings.Join(run.gpuModels(), " and "),
		NCCL:       run.ncclVersion,
		Modes:      strings.Join(run.modes, ", "),
	}, nil
}

// collective asks the names only if the log names no operation, as is the case before nccl-tests 2.16.7.
func (run *loggedRun) collective(names []string) (config.Collective, error) {
	operation, _, _ := strings.Cut(run.benchmark, benchmarkSuffix)
	if isOperation(operation) {
		return config.ParseCollective(operation)
	}
	return collectiveFromNames(names)
}

// isOperation reports whether a word is a collective, or an operation that NCCL never tunes, such as alltoall.
func isOperation(word string) bool {
	_, err := config.ParseCollective(word)
	_, untuned := errors.AsType[config.UntunedError](err)
	return err == nil || untuned
}

func (run *loggedRun) hosts() []string {
	return distinct(run.devices, func(d device) string { return d.host })
}

func (run *loggedRun) gpuModels() []string {
	return distinct(run.devices, func(d device) string { return d.model })
}

// distinct returns the different values that a property has among the devices, in order.
func distinct(devices []device, property func(device) string) []string {
	var values []string
	for _, d := range devices {
		values = append(values, property(d))
	}
	slices.Sort(values)
	return slices.Compact(values)
}
