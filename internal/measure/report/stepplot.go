package report

import (
	"html/template"
	"image/color"

	"gotuner/internal/measure/estimate"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// stepFigure draws the mean step of each half block of a confirmation.
func stepFigure(result *Tuning) (template.HTML, error) {
	baseline := &plotter.Scatter{GlyphStyle: dot(color.Gray{Y: 110})}
	tuned := &plotter.Scatter{GlyphStyle: dot(color.NRGBA{G: 158, B: 115, A: 255})}
	unit := unitFor(result.StepMillis / 1e3)
	for i, pair := range result.Confirmation {
		at := func(side int) plotter.XY { return plotter.XY{X: float64(i + 1), Y: pair[side] / 1e9 / unit.seconds} }
		baseline.XYs, tuned.XYs = append(baseline.XYs, at(estimate.Baseline)), append(tuned.XYs, at(estimate.Treated))
	}

	p := emptyPanel("Mean " + result.Unit() + " (" + unit.name + ")")
	p.X.Label.Text = "Change of sides"
	p.X.Tick.Marker = plot.TickerFunc(roundTicks)
	p.Add(baseline, tuned)
	legend := emptyLegend()
	legend.Add("baseline", baseline)
	legend.Add("rules", tuned)

	svg, canvas := newFigure()
	p.Draw(draw.Crop(canvas, border, -legendWidth-gap, border, -border))
	legend.Draw(draw.Crop(canvas, figureWidth-legendWidth, 0, 0, 0))
	return asElement(svg)
}

func dot(fill color.Color) draw.GlyphStyle {
	return draw.GlyphStyle{Color: fill, Radius: 3, Shape: draw.CircleGlyph{}}
}
