package optimize

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/text/plural"
	"gotuner/internal/measure/benchlog"
)

// A Result is the rules, and the measurements behind them.
type Result struct {
	Rules       []*Rule       `json:"rules"`
	Comparisons []*Comparison `json:"comparisons"`
	Warnings    []string      `json:"warnings"`
	Incomplete  bool          `json:"incomplete,omitempty"` // a sweep ran out of time
	// WorkloadGain, if a workload was given, is the share of its collectives' time that the rules save.
	WorkloadGain *float64 `json:"workload_gain,omitempty"`
}

// A Rule is a line for the rule file, with its evidence.
type Rule struct {
	config.Rule `json:"-"`
	Text        string         `json:"rule"`
	Setup       benchlog.Setup `json:"setup"`
	Verified    bool           `json:"verified"` // the evidence is from fresh launches
	Evidence
}

// Covers reports whether the rule decides a size in a setup.
func (r *Rule) Covers(setup benchlog.Setup, size uint64) bool {
	return shapeOf(r.Setup) == shapeOf(setup) && (r.PipeOps == config.Any || r.PipeOps == setup.PipeOps) && r.Min.Bytes <= size && size <= r.Max.Bytes
}

// Evidence is how a rule fared at the measured sizes that it covers. Gains are shares of the default's time.
type Evidence struct {
	From            uint64  `json:"from_bytes"`
	To              uint64  `json:"to_bytes"`
	Sizes           int     `json:"sizes"`
	Gain            float64 `json:"gain"`
	Margin          float64 `json:"margin"` // of the gain, at 95% confidence; 0 if the noise is unknown
	LeastGain       float64 `json:"least_gain"`
	Launches        int     `json:"launches"`
	DefaultLaunches int     `json:"default_launches"`
}

func (e Evidence) String() string {
	margin := "noise unknown"
	if e.Margin > 0 {
		margin = fmt.Sprintf("+/- %.1f", 100*e.Margin)
	}
	sizes := config.FormatSize(e.From)
	if e.Sizes > 1 {
		sizes = fmt.Sprintf("%d sizes from %s to %s (least %.1f%%)", e.Sizes, sizes, config.FormatSize(e.To), 100*e.LeastGain)
	}
	return fmt.Sprintf("%.1f%% faster (%s) at %s; %s against %d of the default",
		100*e.Gain, margin, sizes, plural.Count(e.Launches, "launch"), e.DefaultLaunches)
}

// Justification describes the evidence and where it comes from.
func (r *Rule) Justification() string {
	if r.Verified {
		return "Verified: " + r.Evidence.String()
	}
	return r.Evidence.String()
}

// A Comparison is one setup's measurements.
type Comparison struct {
	Setup  benchlog.Setup `json:"setup"`
	Curves []Curve        `json:"-"` // the default's first
	Rows   []Row          `json:"sizes"`
}

// A Curve is one choice's times.
type Curve struct {
	Choice config.Choice
	Points []Point
}

// A Point is the geometric mean of the launches at one size, and their extremes.
type Point struct {
	Bytes                    uint64
	Micros, Fastest, Slowest float64
	Launches                 int
}

// At returns the curve's point at a size.
func (c Curve) At(bytes uint64) (Point, bool) {
	i, found := slices.BinarySearchFunc(c.Points, bytes, func(p Point, bytes uint64) int { return cmp.Compare(p.Bytes, bytes) })
	if !found {
		return Point{}, false
	}
	return c.Points[i], true
}

// A Row compares the default with the rules at one size.
type Row struct {
	Bytes         uint64  `json:"bytes"`
	DefaultMicros float64 `json:"default_us"`
	TunedMicros   float64 `json:"tuned_us"` // 0 if a rule from another setup applies and was not measured in this one
	Choice        string  `json:"choice"`
	Calls         uint64  `json:"workload_calls,omitempty"`
}

// Cells returns the row as text: size, default, tuned, gain and choice.
func (r Row) Cells() []string {
	cells := []string{config.FormatSize(r.Bytes), fmt.Sprintf("%.1f", r.DefaultMicros), "-", "-", r.Choice}
	if r.TunedMicros > 0 && r.Choice != benchlog.Describe(benchlog.Default) {
		cells[2], cells[3] = fmt.Sprintf("%.1f", r.TunedMicros), fmt.Sprintf("%.1f%%", 100*(1-r.TunedMicros/r.DefaultMicros))
	}
	if r.Calls > 0 {
		cells[4] += fmt.Sprintf(" (%s in the job)", plural.Count(r.Calls, "call"))
	}
	return cells
}

func (g *grid) comparison() *Comparison {
	c := &Comparison{Setup: g.setup}
	for _, a := range append([]*arm{g.baseline}, g.candidates...) {
		curve := Curve{Choice: a.choice}
		for i, s := range a.at {
			if s != nil {
				curve.Points = append(curve.Points, Point{g.sizes[i], math.Exp(s.mean()), math.Exp(slices.Min(s.kept)), math.Exp(slices.Max(s.kept)), s.launches})
			}
		}
		c.Curves = append(c.Curves, curve)
	}
	return c
}

// annotate fills in each comparison's rows.
func (r *Result) annotate() {
	for _, c := range r.Comparisons {
		c.Rows = r.rows(c)
	}
}

func (r *Result) rows(c *Comparison) (rows []Row) {
	for _, base := range c.Curves[0].Points {
		choice := benchlog.Default
		if at := slices.IndexFunc(r.Rules, func(rule *Rule) bool { return rule.Covers(c.Setup, base.Bytes) }); at >= 0 {
			choice = r.Rules[at].Choice
		}
		var tuned Point
		if at := slices.IndexFunc(c.Curves, func(curve Curve) bool { return curve.Choice == choice }); at >= 0 {
			tuned, _ = c.Curves[at].At(base.Bytes)
		}
		rows = append(rows, Row{Bytes: base.Bytes, DefaultMicros: base.Micros, TunedMicros: tuned.Micros, Choice: benchlog.Describe(choice)})
	}
	return rows
}
