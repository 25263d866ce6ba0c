package benchlog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gotuner/internal/text/plural"
)

// A rule is for one count of nodes and ranks, so a run whose counts are in doubt must not give one.

const howToCountNodes = "rerun with NCCL_DEBUG=INFO, or give the nNodes that NCCL then prints with --nodes"

// usualGPUsPerNode is how many GPUs a node of a cluster has, with few exceptions.
const usualGPUsPerNode = 8

// maxReportedShapes bounds memory. A run has one shape, or a few if it is split unevenly.
const maxReportedShapes = 64

var errOneRank = errors.New(
	"the run has one rank, which NCCL never tunes; across processes, build nccl-tests with MPI=1")

// multiHostNVLink matches the GPUs whose NVLink domain spans hosts, such as GB200, GB300 and VR200. NCCL counts such a
// domain as one node. A driver that is older than its GPU calls it Graphics Device, which could be any of them.
var multiHostNVLink = regexp.MustCompile(`\b(?:GB|VR)\d{3}|NVL\d\d|Graphics Device`)

// reportShape notes a shape that NCCL, the plugin or the rows state.
func (run *loggedRun) reportShape(nodes, ranks int) {
	if 0 <= nodes && nodes <= ranks && len(run.reportedNodes) < maxReportedShapes {
		run.reportedNodes[ranks] = nodes
	}
}

// numRanks is the communicator's size as far as the log has told it, unchecked.
func (run *loggedRun) numRanks() int {
	ranks := len(run.devices.members) * run.ranksPerDevice
	// A single reported shape makes up for a list that was cut.
	if len(run.reportedNodes) == 1 && !run.devices.isSplit() {
		for reported := range run.reportedNodes {
			ranks = max(ranks, reported)
		}
	}
	return ranks
}

// hasPluginsShape reports whether a sweep launched the run and the plugin recorded its shape, which settles it.
func (run *loggedRun) hasPluginsShape() bool { return run.sweep != nil && run.sweep.LoadedRanks > 0 }

// countRanks fails unless the log accounts for the ranks from 0 up, once each.
func (run *loggedRun) countRanks() (int, error) {
	ranks := run.numRanks()
	if run.hasPluginsShape() {
		ranks = run.sweep.Ranks
	} else if err := run.checkRanks(ranks); err != nil {
		return 0, err
	}
	if ranks < 2 {
		return 0, errOneRank
	}
	return ranks, nil
}

func (run *loggedRun) checkRanks(ranks int) error {
	_, isReported := run.reportedNodes[ranks]
	gaps := run.devices.missingRanks(run.ranksPerDevice)
	switch {
	case run.busRatio.isOfOneRank():
		return errOneRank
	case run.devices.repeatedRank != nil:
		return fmt.Errorf("rank %d is listed twice, so the output of several runs is mixed; "+
			"across processes, build nccl-tests with MPI=1", *run.devices.repeatedRank)
	case ranks < 1:
		return errors.New("the header's list of devices is missing, so the topology is unknown; " +
			"keep the Rank line of each rank")
	case isReported && !run.devices.hasRankFrom(ranks):
		return nil
	case gaps != "":
		return fmt.Errorf("the header lacks the Rank lines of ranks %s", gaps)
	case run.ranksPerProcess > 0 && ranks%run.ranksPerProcess != 0:
		return fmt.Errorf("the last Rank lines are missing: the log lists %s, but each process has %d",
			plural.Count(ranks, "rank"), run.ranksPerProcess)
	}
	return nil
}

// countNodes returns the nodes as NCCL counts them. Its own word outranks the user's, which outranks the host names.
func (f *file) countNodes(run *loggedRun, ranks int) (int, error) {
	if run.hasPluginsShape() && run.sweep.Nodes > 0 {
		return run.sweep.Nodes, nil
	}
	if reported := run.reportedNodes[ranks]; reported > 0 {
		return reported, nil
	}
	hosts := len(run.devices.hosts())
	given := f.reader.Nodes
	switch {
	case hosts == 1 && !run.devices.showsAGPUTwice():
		return 1, nil
	case given > ranks:
		return 0, fmt.Errorf("--nodes gives %d nodes, but the run has only %d ranks", given, ranks)
	case given > 0:
		if hosts > 0 && hosts != given {
			f.warn(fmt.Sprintf("a run on %s counts as %s, as --nodes says",
				plural.Count(hosts, "host"), plural.Count(given, "node")))
		}
		return given, nil
	case hosts == 1:
		// Containers can share a name. Where the names differ, it is rather that each process sees only its own GPU.
		f.warn("processes show the same host name and GPU, and count as one node; if they were not, " + howToCountNodes)
		return 1, nil
	case hosts == 0 && ranks <= usualGPUsPerNode:
		f.warn("the log names no hosts, and its processes count as one node; if they were not, give --nodes")
		return 1, nil
	case hosts == 0:
		return 0, errors.New("the log names no hosts, so the node count is unknown; give it with --nodes")
	case run.hostsMayShareNVLink():
		return 0, errors.New("hosts with these GPUs can share an NVLink domain, which NCCL counts as one node, " +
			"so host names do not tell the node count; " + howToCountNodes)
	}
	return hosts, nil
}

func (run *loggedRun) hostsMayShareNVLink() bool {
	switch run.environment.variables["NCCL_MNNVL_ENABLE"] {
	case "0":
		return false
	case "1":
		return true
	}
	return slices.ContainsFunc(run.devices.models(), multiHostNVLink.MatchString)
}
