package lint

import "gotuner/internal/job/channels"

// findUnsafeChannels looks for counts that may exceed the communicator's where NCCL does not clamp them.
func (l *linter) findUnsafeChannels() {
	for i := range l.file.Rules {
		rule := &l.file.Rules[i]
		if rule.Choice.Channels > channels.Most {
			l.warn(rule.Line, "too-many-channels", "no NCCL communicator has more than %d channels, and NCCL does "+
				"not clamp a larger count everywhere; write at most the communicator's count, or *", channels.Most)
		}
	}
}
