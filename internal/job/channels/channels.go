// Package channels knows which channel counts can crash NCCL.
//
// From 2.29, NCCL runs a group of broadcasts with different roots as one operation, and asks the tuner about it as an
// allgather. It takes the answer's count without clamping it, and reads that many of the communicator's channels.
// The plugin is not told how many there are and cannot tell this call from an allgather, so it can only warn.
package channels

import (
	"fmt"

	"gotuner/config"
)

// Most is NCCL's MAXCHANNELS: no communicator has more.
const Most = 64

const (
	// fewest is how many channels every communicator has.
	fewest = 1

	// broadcastPipeOps is the numPipeOps of the call for grouped broadcasts. Its size and regBuff can be anything.
	broadcastPipeOps = 1

	// The affected releases, as ncclGetVersion numbers them. 2.32 lets a tuner only lower the count.
	// 2.31 is included because its behaviour is unverified.
	firstAffected   = 22900
	firstUnaffected = 23200

	// enableKey is NCCL's switch for running grouped broadcasts as one operation.
	enableKey = "NCCL_ALLGATHERV_ENABLE"
)

// CanCrashBroadcasts reports whether a rule, taken alone, can give grouped broadcasts more channels than there are.
func CanCrashBroadcasts(rule *config.Rule) bool {
	return rule.Choice.Channels > fewest &&
		rule.Collective.Includes(config.AllGather) &&
		(rule.PipeOps == config.Any || rule.PipeOps == broadcastPipeOps) &&
		rule.Choice.Availability(config.AllGather) != config.Never
}

// Danger says what such a rule can do, and how to avoid it.
func Danger(rule *config.Rule) string {
	return describe(rule, "NCCL 2.29 to 2.31")
}

func describe(rule *config.Rule, library string) string {
	return fmt.Sprintf("%s can give allgather's channel count to grouped broadcasts (PyTorch's uneven all_gather "+
		"makes them), and die of SIGSEGV if the communicator has fewer than %d channels; "+
		"write * for allgather's channels, or set %s=0 on every rank", library, rule.Choice.Channels, enableKey)
}
