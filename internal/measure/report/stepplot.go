package report

import (
	"html/template"
	"image/color"

	"gotuner/internal/measure/estimate"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// highestStep is the multiple of the median step above which a stall is left out, so that it cannot flatten the rest.
const highestStep = 1.5

// stepFigure draws the time of each step of a confirmation.
func stepFigure(steps []estimate.Timing) (template.HTML, error) {
	var millis []float64
	for _, step := range steps {
		millis = append(millis, step.Nanos/1e6)
	}
	highest := highestStep * estimate.Median(millis)
	baseline := &plotter.Scatter{GlyphStyle: dot(color.Gray{Y: 110})}
	tuned := &plotter.Scatter{GlyphStyle: dot(color.NRGBA{G: 158, B: 115, A: 255})}
	for i, step := range steps {
		series := tuned
		if len(step.Exposure) == 0 {
			series = baseline
		}
		if millis[i] <= highest {
			series.XYs = append(series.XYs, plotter.XY{X: float64(i + 1), Y: millis[i]})
		}
	}

	p := emptyPanel("Step time (ms)")
	p.X.Label.Text = "Step"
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
	return draw.GlyphStyle{Color: fill, Radius: 1.8, Shape: draw.CircleGlyph{}}
}
