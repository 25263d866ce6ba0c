package relaunch

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotuner/internal/text/safetext"
)

// A broken job is often the fastest: it skips the optimizer's step, or drops requests, and still exits with 0. So each
// launch's output is compared with the baseline's for signs of that.

const (
	// nonFiniteFactor allows for a baseline whose gradients overflow a varying number of times, as fp16's do at first.
	nonFiniteFactor = 2
	// mostLabels bounds the memory for an output that names a new value on every line.
	mostLabels = 1000
)

var (
	mayHaveNonFinite = regexp.MustCompile(`(?i)nan|inf(?:[^o]|$)`)
	// nonFinite has a group for the token, which is no part of a word or a path.
	nonFinite  = regexp.MustCompile(`(?i)(?:^|[\s:=,;|(\[{"'])[-+]?(nan|inf|infinity)\b`)
	nameGoesOn = regexp.MustCompile(`^[-/.@]\w`)
	// labelBefore has groups for the last word before a token, and for what separates the two.
	labelBefore = regexp.MustCompile(`(\pL[\pL_/]*)([^\pL]*)$`)
	// A token that a word follows is prose, unless that word labels the next value.
	wordAfter, labelAfter = regexp.MustCompile(`^ \pL`), regexp.MustCompile(`^ [\pL_]+(?: ?=| [-+]?[\d.])`)

	// Megatron leaves a loss of NaN out of its line, and counts it.
	countedNaN = regexp.MustCompile(`number of nan iterations: *[1-9]`)
	// The benchmarks of vLLM and SGLang print this.
	successfulRequests = regexp.MustCompile(`Successful requests: +(\d+)`)
)

// A health is what a launch's output says of whether the job worked.
type health struct {
	// NonFinite counts the values that were NaN or infinite, by their label, as in "loss nan".
	NonFinite map[string]int `json:"non_finite,omitempty"`
	Requests  int            `json:"successful_requests,omitempty"`
}

func (h *health) readLine(line string) {
	if found := successfulRequests.FindStringSubmatch(line); found != nil {
		count, _ := strconv.Atoi(found[1]) // it has only digits
		h.Requests += count
	}
	if !mayHaveNonFinite.MatchString(line) {
		return
	}
	if countedNaN.MatchString(line) {
		h.countNonFinite("a number of nan iterations")
	}
	for _, at := range nonFinite.FindAllStringSubmatchIndex(line, -1) {
		// Only the text nearby matters, and a line can have thousands of tokens.
		const labelBytes = 80
		before, token, after := line[max(0, at[2]-labelBytes):at[2]], line[at[2]:at[3]], line[at[3]:]
		var label, separator string
		if found := labelBefore.FindStringSubmatch(before); found != nil {
			label, separator = found[1], found[2]
		}
		isAssigned := strings.HasSuffix(strings.TrimRight(separator, " -+"), ":") || strings.HasSuffix(separator, "=")
		isProse := !isAssigned && wordAfter.MatchString(after) && !labelAfter.MatchString(after)
		isLogLevel := token == "INF" && strings.HasPrefix(after, "]")
		if !isProse && !isLogLevel && !nameGoesOn.MatchString(after) {
			h.countNonFinite(strings.TrimSpace(label + " " + strings.ToLower(token)))
		}
	}
}

func (h *health) countNonFinite(label string) {
	if h.NonFinite == nil {
		h.NonFinite = map[string]int{}
	}
	if len(h.NonFinite) >= mostLabels && h.NonFinite[label] == 0 {
		label = "NaN or infinity"
	}
	h.NonFinite[label]++
}

// faultAgainst says how a launch was worse than the baseline's launches, or returns "".
func (h *health) faultAgainst(earlier []*launchResult) string {
	var requests []int
	mostNonFinite := map[string]int{}
	for _, l := range earlier {
		if isGoodBaseline(l) && l.Health != nil {
			requests = append(requests, l.Health.Requests)
			for label, count := range l.Health.NonFinite {
				mostNonFinite[label] = max(mostNonFinite[label], count)
			}
		}
	}
	// The launches that 3f34c2a stored have no health. The confirmation then begins with a baseline that has.
	if requests == nil {
		return ""
	}
	for _, label := range slices.Sorted(maps.Keys(h.NonFinite)) {
		if count, usual := h.NonFinite[label], mostNonFinite[label]; count > nonFiniteFactor*usual {
			return fmt.Sprintf("it printed %s (%d against the baseline's %d)", safetext.Quote(label), count, usual)
		}
	}
	slices.Sort(requests)
	if median := requests[len(requests)/2]; h.Requests < median {
		return fmt.Sprintf("it reported %d successful requests, against the baseline's %d", h.Requests, median)
	}
	return ""
}
