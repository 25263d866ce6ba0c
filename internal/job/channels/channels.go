// Package channels keeps a rule's channel count from crashing NCCL.
//
// From 2.29, NCCL runs a group of broadcasts with different roots as one operation, and asks the tuner about it as an
// allgather. It takes the answer's count without clamping it, and reads that many of the communicator's channels.
// The plugin is not told how many there are and cannot tell this call from an allgather, so it turns that path off.
package channels

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gotuner/config"
	"gotuner/internal/job/cenv"
)

// Most is NCCL's MAXCHANNELS: no communicator has more.
const Most = 64

// EnableKey is NCCL's switch for running grouped broadcasts as one operation. NCCL reads it at the process's first
// broadcast, which comes after a tuner's init.
const EnableKey = "NCCL_ALLGATHERV_ENABLE"

const (
	// fewest is how many channels every communicator has.
	fewest = 1

	// broadcastPipeOps is the numPipeOps of the call for grouped broadcasts. Its size and regBuff can be anything.
	broadcastPipeOps = 1

	// The affected releases, as ncclGetVersion numbers them. 2.32 lets a tuner only lower the count.
	// 2.31 is included because its behaviour is unverified.
	unknownRelease  = 0
	firstAffected   = 22900
	firstUnaffected = 23200
)

// CanCrashBroadcasts reports whether a rule, taken alone, can give grouped broadcasts more channels than there are.
func CanCrashBroadcasts(rule *config.Rule) bool {
	return rule.Choice.Channels > fewest &&
		rule.Collective.Includes(config.AllGather) &&
		(rule.PipeOps == config.Any || rule.PipeOps == broadcastPipeOps) &&
		rule.Choice.Availability(config.AllGather) != config.Never
}

// firstRisk returns the first rule that could crash grouped broadcasts, unless the release is known to be safe.
func firstRisk(file *config.File, release int) *config.Rule {
	if release != unknownRelease && (release < firstAffected || release >= firstUnaffected) {
		return nil
	}
	at := slices.IndexFunc(file.Rules, func(rule config.Rule) bool { return CanCrashBroadcasts(&rule) })
	if at < 0 {
		return nil
	}
	return &file.Rules[at]
}

func isTurnedOff() bool {
	text, _ := cenv.Lookup(EnableKey)
	value, _ := strconv.ParseInt(strings.TrimSpace(text), 0, 64) // NCCL too reads what is no number as 0
	return text != "" && value == 0
}

// wasTurnedOff is read before Protect can change it, so that it does not depend on the order of a process's inits.
var wasTurnedOff = sync.OnceValue(isTurnedOff)

// MayGroupBroadcasts reports whether NCCL may take that path, on which it also reports no launch of a broadcast.
func MayGroupBroadcasts(release int) bool {
	return !wasTurnedOff() && (release == unknownRelease || release >= firstAffected)
}

// NeedsGuard reports whether rules that come too late for Protect must be kept from grouped broadcasts.
func NeedsGuard(file *config.File, release int) bool {
	return MayGroupBroadcasts(release) && firstRisk(file, release) != nil
}

// Protect turns grouped broadcasts off if a rule of the file could crash them, and the release is not known to be safe.
// If the user has turned them on, it returns a warning instead.
//
// It ignores the communicator's shape. The switch holds for a whole process, and ranks that differ in it hang.
func Protect(file *config.File, release int) (warning string, err error) {
	rule := firstRisk(file, release)
	if rule == nil || isTurnedOff() {
		return "", nil
	}
	if text, _ := cenv.Lookup(EnableKey); text == "" {
		return "", cenv.Set(EnableKey, "0")
	}

	// The path comes last, because NCCL truncates long lines.
	return fmt.Sprintf("%s is on, so NCCL 2.29 to 2.31 can give allgather's channel count to grouped broadcasts, "+
		"and die of SIGSEGV if the communicator has fewer than %d channels; "+
		"unset it, or write * for the channels at %s:%d", EnableKey, rule.Choice.Channels, file.Name, rule.Line), nil
}
