package channels

import (
	"fmt"
	"slices"
	"strconv"

	"gotuner/config"
	"gotuner/internal/job/cenv"
	"gotuner/match"
)

// A Watch warns a process once of a rule that can crash it. The zero value is ready; it is not safe for concurrent use.
type Watch struct {
	warned bool
	safe   map[use]bool // spares later communicators the search
}

type use struct {
	file  *config.File
	shape match.Comm
}

// Warning returns the warning for a new communicator, or "". A release of 0 is unknown, and gets none.
func (w *Watch) Warning(file *config.File, shape match.Comm, release int) string {
	affected := firstAffected <= release && release < firstUnaffected
	// NCCL never tunes a communicator of one rank.
	if w.warned || !affected || shape.Ranks == 1 || isSwitchedOff() || w.safe[use{file, shape}] {
		return ""
	}
	rule := findDangerous(file.Rules, shape)
	if rule == nil {
		if w.safe == nil {
			w.safe = map[use]bool{}
		}
		w.safe[use{file, shape}] = true
		return ""
	}
	w.warned = true
	// The path comes last, because NCCL truncates long lines.
	return fmt.Sprintf("%s; the rule is at %s:%d", describe(rule, releaseName(release)), file.Name, rule.Line)
}

// releaseName spells NCCL's code for a release, which has two decimal digits each for the minor and patch numbers.
func releaseName(release int) string {
	return fmt.Sprintf("NCCL %d.%d.%d", release/10000, release/100%100, release%100)
}

func isSwitchedOff() bool {
	text, _ := cenv.Lookup(enableKey)
	value, err := strconv.Atoi(text)
	return err == nil && value == 0
}

// findDangerous returns a rule that can win the call for grouped broadcasts and crash them, or nil.
func findDangerous(rules []config.Rule, shape match.Comm) *config.Rule {
	if !slices.ContainsFunc(rules, func(rule config.Rule) bool { return CanCrashBroadcasts(&rule) }) {
		return nil
	}
	_, algorithmsLimited := cenv.Lookup("NCCL_ALGO")
	_, protocolsLimited := cenv.Lookup("NCCL_PROTO")
	cellsWithheld := algorithmsLimited || protocolsLimited

	table := match.Compile(rules, config.FallbackNCCL, shape)
	for _, route := range table.Routes[config.AllGather] {
		for _, span := range table.Spans(route, broadcastPipeOps) {
			if rule := findInChain(rules, span.Chain, cellsWithheld); rule != nil {
				return rule
			}
		}
	}
	return nil
}

// findInChain follows a chain of choices until one is sure to win.
func findInChain(rules []config.Rule, chain []int32, cellsWithheld bool) *config.Rule {
	for _, choice := range chain {
		if int(choice) >= len(rules) {
			break // the fallback, which has no count
		}
		rule := &rules[choice]
		if CanCrashBroadcasts(rule) {
			return rule
		}
		if !cellsWithheld && rule.Choice.Availability(config.AllGather) == config.Always {
			break
		}
	}
	return nil
}
