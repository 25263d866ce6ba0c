package report

import (
	"html/template"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"gotuner/internal/measure/estimate"
)

// mostDots keeps the page of a long tuning small.
const mostDots = 600

// A Phase is a part of a tuning, with the times of its steps. Each of those holds JobSteps of the job's own.
type Phase struct {
	Name     string
	Nanos    []float64
	JobSteps int
}

// timelineFigure draws all phases on one axis of the job's own time. A dot is a step, or the mean of a few.
func timelineFigure(result *Tuning) (template.HTML, error) {
	var all []float64
	for _, phase := range result.Timeline {
		all = append(all, phase.Nanos...)
	}
	across, upwards := unitFor(floats.Sum(all)/1e9), unitFor(result.StepMillis/1e3)
	p := emptyPanel("Time of a " + result.Unit() + " (" + upwards.name + ")")
	p.X.Label.Text = "The job's time (" + across.name + ")"
	p.X.Tick.Marker = plot.TickerFunc(roundTicks)
	legend := emptyLegend()

	var names []string
	var heights []float64
	elapsed := 0.0
	for _, phase := range result.Timeline {
		isNew := !slices.Contains(names, phase.Name)
		if isNew {
			names = append(names, phase.Name)
		}
		dots := &plotter.Scatter{GlyphStyle: dot(palette[slices.Index(names, phase.Name)])}
		dots.Radius /= 2
		for steps := range slices.Chunk(phase.Nanos, 1+len(all)/mostDots) {
			seconds := floats.Sum(steps) / 1e9
			height := seconds / float64(len(steps)*phase.JobSteps) / upwards.seconds
			elapsed, heights = elapsed+seconds, append(heights, height)
			dots.XYs = append(dots.XYs, plotter.XY{X: elapsed / across.seconds, Y: height})
		}
		if dots.XYs != nil {
			p.Add(dots)
		}
		if isNew {
			legend.Add(phase.Name, dots)
		}
	}
	// A checkpoint would flatten all else.
	p.X.Min, p.Y.Max = 0, min(p.Y.Max, 2*estimate.Median(heights))

	svg, canvas := newFigure()
	p.Draw(draw.Crop(canvas, border, -legendWidth-gap, border, -border))
	legend.Draw(draw.Crop(canvas, figureWidth-legendWidth, 0, 0, 0))
	return asElement(svg)
}
