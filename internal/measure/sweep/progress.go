package sweep

import (
	"fmt"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// showProgress prints a line for a launch that has ended.
func (o *Options) showProgress(made order, l *launchLog, e *benchmarking) {
	what, name := string(l.phase), made.Task.name
	if l.phase != surveying {
		what += " " + o.Benchmarks[l.benchmark].String()
	}
	if made.IsRetry {
		name += " again"
	}
	note := l.Took().Round(100 * time.Millisecond).String()
	if l.failed() {
		note += ", FAILED: " + l.Failure.Message
	}
	done, left := len(e.History), max(0, made.Task.launchesLeft-1)
	fmt.Fprintf(o.Progress, "[%d/%d] %s: %s (%s); about %s left\n",
		done, done+left, what, name, note, e.Budget.Within(e.Budget.Estimate(left)).Round(time.Second))
}

// showStored prints a line for each launch that an earlier run of the command made, and that still counts.
func (o *Options) showStored(h history, from measuredFrom) {
	for i, l := range h {
		if !from.counts(l) || l.phase == surveying {
			continue
		}
		fmt.Fprintf(o.Progress, "[%d] %s %s: %s (from its log)\n", i+1, l.phase, o.Benchmarks[l.benchmark], nameOf(l))
	}
}

func nameOf(l *launchLog) string {
	if l.phase == searching {
		return assignmentOf(l).name()
	}
	if strings.HasPrefix(l.Rules, config.CatchAll().String()) {
		return sample.Baseline.String()
	}
	return tunedName
}
