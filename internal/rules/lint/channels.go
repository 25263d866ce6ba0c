package lint

import (
	"gotuner/config"
	"gotuner/internal/job/channels"
)

// findUnsafeChannels looks for counts that may exceed the communicator's where NCCL does not clamp them.
func (l *linter) findUnsafeChannels() {
	for i := range l.file.Rules {
		rule := &l.file.Rules[i]
		if rule.Choice.Channels > channels.Most {
			l.warn(rule.Line, "too-many-channels", "no NCCL communicator has more than %d channels, and NCCL does "+
				"not clamp a larger count everywhere; write at most the communicator's count, or *", channels.Most)
		}
		if channels.CanCrashBroadcasts(rule) && !l.dead[i] && !l.missesAllGather[i] {
			l.warn(rule.Line, "grouped-broadcasts", "%s", channels.Danger(rule))
		}
	}
}

// isHiddenForAllGather reports whether earlier rules take every allgather from a rule for all collectives.
// It searches only where the answer decides a warning.
func (l *linter) isHiddenForAllGather(rule *config.Rule, calls box, earlier *coverIndex) bool {
	if rule.Collective != config.AnyCollective || !channels.CanCrashBroadcasts(rule) {
		return false
	}
	narrowed := *rule
	narrowed.Collective = config.AllGather
	calls.answers = l.effect(&narrowed).gives
	by, _ := earlier.cover(calls)
	return by != nil && !earlier.exhausted()
}
