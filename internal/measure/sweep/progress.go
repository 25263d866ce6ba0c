package sweep

import (
	"fmt"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// showProgress prints a line for a launch that has ended.
func (s *sweep) showProgress(o order, l *logged) {
	note := l.Took().Round(100 * time.Millisecond).String()
	if l.failed() {
		note += ", FAILED: " + l.Failure.Message
	}
	done, left := len(s.history.launches), max(0, s.launchesLeft-1)
	what := string(o.phase)
	if o.phase != surveying {
		what += " " + s.Benchmarks[o.benchmark].String()
	}
	fmt.Fprintf(s.Progress, "[%d/%d] %s: %s (%s); about %s left\n",
		done, done+left, what, o.name, note, s.budget.timeFor(left))
}

// showStored prints a line for each launch that an earlier run of the command made, and that still counts.
func (s *sweep) showStored() {
	for i, l := range s.history.launches {
		if !s.counts(l) || l.phase == surveying {
			continue
		}
		fmt.Fprintf(s.Progress, "[%d] %s %s: %s (from its log)\n", i+1, l.phase, s.Benchmarks[l.benchmark], nameOf(l))
	}
}

func nameOf(l *logged) string {
	if l.phase == searching {
		return lineupOf(l).name()
	}
	if strings.HasPrefix(l.Rules, config.CatchAll().String()) {
		return sample.Baseline.String()
	}
	return tunedName
}
