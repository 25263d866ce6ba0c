package optimize

import (
	"fmt"
	"math"
	"math/bits"

	"gotuner/config"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
)

const (
	// maxNeighbours is the largest factor by which a rule extends towards the next measured size.
	maxNeighbours = 4
	// boundBits is how many significant bits a bound keeps, so that it reads well with a unit.
	boundBits = 5
)

// A Rule is a line for the rule file, with its evidence.
type Rule struct {
	config.Rule `json:"-"`
	Text        string       `json:"rule"`
	Setup       sample.Setup `json:"setup"`
	Verified    bool         `json:"verified"` // the evidence is from fresh launches
	Evidence
}

// Evidence is how a rule fared at the measured sizes that it covers. Gains are shares of the baseline's time.
type Evidence struct {
	From             uint64  `json:"from_bytes"`
	To               uint64  `json:"to_bytes"`
	Sizes            int     `json:"sizes"`
	Gain             float64 `json:"gain"`
	Margin           float64 `json:"margin"` // of the gain, at 95% confidence; 0 if the noise is unknown
	LeastGain        float64 `json:"least_gain"`
	Launches         int     `json:"launches"`
	BaselineLaunches int     `json:"default_launches"`
}

// Rules turns the wins into rules.
func (f *Findings) Rules() (rules []Rule) {
	for _, win := range f.Wins {
		rule := win.rule()
		evidence := evidenceOf(win.Table, win.Span, win.Table.Compare(win.Curve, win.Span))
		rules = append(rules, Rule{Rule: rule, Text: rule.String(), Setup: win.Table.Setup, Evidence: evidence})
	}
	return rules
}

func (w Win) rule() config.Rule {
	low, high := bounds(w.Table.Sizes, w.Span)
	rule := w.Table.Setup.Target().Rule(low, high, w.Curve.Candidate.Choice())
	rule.PipeOps = w.Table.Setup.PipeOps
	return rule
}

// bounds returns the sizes that a rule for a span covers. It reaches half way to the next measured sizes on a
// log scale. Beyond the ends of the measurements it reaches as far as if the sizes went on doubling.
func bounds(sizes []uint64, span sample.Span) (low, high uint64) {
	from, to := float64(sizes[span.First]), float64(sizes[span.Last])
	low, high = RoundSize(from/math.Sqrt2), RoundSize(to*math.Sqrt2)
	if span.First > 0 {
		below := sizes[span.First-1]
		halfWay := math.Sqrt(from * float64(below))
		low = max(RoundSize(max(halfWay, from/maxNeighbours)), below+1)
	}
	if span.Last+1 < len(sizes) {
		above := sizes[span.Last+1]
		halfWay := math.Sqrt(to * float64(above))
		high = min(RoundSize(min(halfWay, to*maxNeighbours)), above-1)
	}
	return min(low, sizes[span.First]), max(high, sizes[span.Last])
}

// RoundSize returns the nearest size that reads well with a unit.
func RoundSize(size float64) uint64 {
	whole := uint64(min(size, 1<<63))
	droppedBits := max(0, bits.Len64(whole)-boundBits)
	half := uint64(1) << droppedBits / 2
	return (whole + half) >> droppedBits << droppedBits
}

// Covers reports whether the rule decides a size in a setup.
func (r Rule) Covers(setup sample.Setup, size uint64) bool { return covers(r.Rule, setup, size) }

func covers(rule config.Rule, setup sample.Setup, size uint64) bool {
	return rule.Collective == setup.Collective &&
		rule.Nodes.Contains(setup.Nodes) && rule.Ranks.Contains(setup.Ranks) &&
		(rule.PipeOps == config.Any || rule.PipeOps == setup.PipeOps) &&
		rule.Min.Bytes <= size && size <= rule.Max.Bytes
}

func evidenceOf(table *sample.Table, span sample.Span, c sample.Comparison) Evidence {
	return Evidence{
		From:             table.Sizes[span.First],
		To:               table.Sizes[span.Last],
		Sizes:            span.Len(),
		Gain:             c.Gain(),
		Margin:           c.Margin(),
		LeastGain:        estimate.GainOf(c.LeastAdvantage),
		Launches:         c.Launches,
		BaselineLaunches: c.BaselineLaunches,
	}
}

func (e Evidence) String() string {
	margin := "noise unknown"
	if e.Margin > 0 {
		margin = fmt.Sprintf("+/- %.1f", 100*e.Margin)
	}
	sizes := bytesize.Format(e.From)
	if e.Sizes > 1 {
		sizes = fmt.Sprintf("%d sizes from %s to %s (least %.1f%%)",
			e.Sizes, sizes, bytesize.Format(e.To), 100*e.LeastGain)
	}
	return fmt.Sprintf("%.1f%% faster (%s) at %s; %s against %d of the default",
		100*e.Gain, margin, sizes, plural.Count(e.Launches, "launch"), e.BaselineLaunches)
}

// Justification describes the evidence and where it comes from.
func (r Rule) Justification() string {
	if r.Verified {
		return "Verified: " + r.Evidence.String()
	}
	return r.Evidence.String()
}
