package report

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"gotuner/internal/measure/estimate"
)

// A chart of a tuning is narrow enough for its text to be read on a phone. These are points.
const chartWidth, chartHeight = 430, 220

// A Side is what a step or a launch ran under. It has one colour in every chart, which style.css repeats for legends.
type Side int

// The sides.
const (
	UnderBaseline Side = iota
	UnderRules
	UnderCandidates
)

var sideColors = [...]color.Color{color.Gray{Y: 110}, color.NRGBA{0, 158, 115, 255}, color.NRGBA{230, 159, 0, 255}}

// Class names it in the style sheet.
func (s Side) Class() string { return [...]string{"baseline", "proposed", "candidates"}[s] }

// A chart has dots by their side. It holds only our own words, never text from a job.
type chart struct {
	*plot.Plot
	dots   [len(sideColors)]plotter.XYs
	radius vg.Length
}

func newChart(upwards, across string) *chart {
	c := &chart{Plot: emptyPanel(upwards), radius: 3}
	c.X.Label.Text, c.X.Tick.Marker = across, plot.TickerFunc(roundTicks)
	return c
}

func (c *chart) addDot(side Side, x, y float64) {
	c.dots[side] = append(c.dots[side], plotter.XY{X: x, Y: y})
}

// draw leaves out the dots above a height.
func (c *chart) draw(highest float64) (template.HTML, error) {
	for side, dots := range c.dots {
		if dots = slices.DeleteFunc(dots, func(dot plotter.XY) bool { return dot.Y > highest }); len(dots) > 0 {
			style := draw.GlyphStyle{Color: sideColors[side], Radius: c.radius, Shape: draw.CircleGlyph{}}
			c.Add(&plotter.Scatter{XYs: dots, GlyphStyle: style})
		}
	}
	// The room above is for labels, and keeps an axis from having no length.
	span := max(c.Y.Max-c.Y.Min, math.Abs(c.Y.Max)/100, 1e-9)
	c.X.Min, c.Y.Min, c.Y.Max = 0, c.Y.Min-span/10, c.Y.Max+span/5

	svg := vgsvg.New(chartWidth, chartHeight)
	c.Draw(draw.Crop(draw.New(svg), border, -gap, border, -border))
	return asElement(svg)
}

// confirmationChart has the mean step of each half block.
func confirmationChart(result *Tuning) (template.HTML, error) {
	unit := unitFor(result.StepMillis / 1e3)
	c := newChart("Mean "+result.Unit()+" ("+unit.name+")", "Pair of blocks")
	for i, pair := range result.Confirmation {
		c.addDot(UnderBaseline, float64(i+1), pair[estimate.Baseline]/1e9/unit.seconds)
		c.addDot(UnderRules, float64(i+1), pair[estimate.Treated]/1e9/unit.seconds)
	}
	return c.draw(math.Inf(1))
}

// launchChart has a figure of each launch that ended well: the job's own, or else that of a guard, counted from 1.
func launchChart(whole *WholeLaunches, guard int) (template.HTML, error) {
	title, scale := "The job's figure", 1.0
	switch {
	case guard > 0:
		title = fmt.Sprint("The figure of guard ", guard)
	case whole.Metric == "":
		unit := unitFor(whole.Runs[0].Figures[0])
		title, scale = "Time of a step ("+unit.name+")", unit.seconds
	}
	c := newChart(title, "Launch")
	for _, run := range whole.Runs {
		c.addDot(run.Side, float64(run.Number), run.Figures[guard]/scale)
	}
	return c.draw(math.Inf(1))
}
