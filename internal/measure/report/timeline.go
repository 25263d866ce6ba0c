package report

import (
	"html/template"
	"image/color"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"gotuner/internal/lists"
	"gotuner/internal/measure/estimate"
)

// mostDots keeps the page of a long tuning small.
const mostDots = 600

// A Phase is a part of a tuning, with its steps. Each of those holds JobSteps of the job's own.
type Phase struct {
	Name      string
	IsRecheck bool
	Steps     []Step
	JobSteps  int
}

// A Step is one that was timed.
type Step struct {
	Nanos float64
	Side  Side
	// FollowsSwitch says that the ranks took another plan just before it.
	FollowsSwitch bool
}

// timelineChart draws all phases on one axis of the job's own time. A dot is a step, or the mean of a few.
func timelineChart(result *Tuning) (template.HTML, error) {
	var all []float64
	for _, phase := range result.Timeline {
		for _, step := range phase.Steps {
			all = append(all, step.Nanos/1e9)
		}
	}
	across, upwards := unitFor(floats.Sum(all)), unitFor(result.StepMillis/1e3)
	c := newChart("Time of a "+result.Unit()+" ("+upwards.name+")",
		"The time of the steps that were timed ("+across.name+")")
	c.radius = 1.3

	var axis timeAxis
	var heights []float64
	at := 0.0
	for _, phase := range result.Timeline {
		began := at
		for _, steps := range dotsOf(phase.Steps, 1+len(all)/mostDots) {
			seconds := 0.0
			for _, step := range steps {
				if step.FollowsSwitch {
					axis.switches = append(axis.switches, at+seconds/across.seconds)
				}
				seconds += step.Nanos / 1e9
			}
			at += seconds / across.seconds
			heights = append(heights, seconds/float64(len(steps)*phase.JobSteps)/upwards.seconds)
			c.addDot(steps[0].Side, at, heights[len(heights)-1])
		}
		axis.add(phase, began, at)
	}
	c.Add(axis)
	// A checkpoint would flatten all else.
	const mostRatio = 1.5
	return c.draw(mostRatio * estimate.Median(heights))
}

// dotsOf joins up to so many steps in a row that ran one side.
func dotsOf(steps []Step, most int) (dots [][]Step) {
	for _, run := range lists.Runs(steps, func(before, step Step) bool { return step.Side == before.Side }) {
		dots = slices.AppendSeq(dots, slices.Chunk(run, most))
	}
	return dots
}

// A timeAxis names the phases, shades the rechecks, and has a tick for each switch.
type timeAxis struct {
	spans    []span
	switches []float64
}

type span struct {
	Phase
	from, to float64
}

func (a *timeAxis) add(phase Phase, from, to float64) {
	if last := len(a.spans) - 1; last >= 0 && a.spans[last].Name == phase.Name && !phase.IsRecheck {
		a.spans[last].to = to
	} else if to > from {
		a.spans = append(a.spans, span{phase, from, to})
	}
}

// Plot implements plot.Plotter.
func (a timeAxis) Plot(canvas draw.Canvas, p *plot.Plot) {
	const tickLength, padding = 7, 2
	toX, _ := p.Transforms(&canvas)
	line, label := draw.LineStyle{Color: color.Gray{Y: 150}, Width: 0.5}, p.X.Tick.Label
	label.XAlign, label.YAlign = draw.XLeft, draw.YTop
	bottom, top := canvas.Min.Y, canvas.Max.Y
	for _, s := range a.spans {
		from, to := toX(s.from), min(toX(s.to), canvas.Max.X)
		if s.IsRecheck {
			corners := []vg.Point{{X: from, Y: bottom}, {X: to, Y: bottom}, {X: to, Y: top}, {X: from, Y: top}}
			canvas.FillPolygon(color.NRGBA{86, 180, 233, 40}, corners)
		}
		canvas.StrokeLine2(line, from, bottom, from, top)
		if label.Width(s.Name)+2*padding < to-from {
			canvas.FillText(label, vg.Point{X: from + padding, Y: top}, s.Name)
		}
	}
	for _, at := range a.switches {
		canvas.StrokeLine2(draw.LineStyle{Color: palette[0], Width: 1}, toX(at), bottom, toX(at), bottom+tickLength)
	}
}
