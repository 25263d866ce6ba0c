package report

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"gotuner/internal/measure/optimize"
	"gotuner/internal/measure/sample"
	"gotuner/internal/text/plural"
)

// The figure's measures, in points.
const (
	panelWidth   = 400
	legendWidth  = 130
	figureWidth  = 2*panelWidth + legendWidth
	figureHeight = 280
	border       = 4
	gap          = 12
)

// A measure turns a time at a table's i-th size into the height of a point.
type measure func(i int, micros float64) float64

// figure draws bus bandwidth and speed-up side by side. It holds only our own words, never text from a log.
func figure(s *optimize.SetupResult, minGain float64) (template.HTML, error) {
	curves := chooseCurves(s)
	bandwidth, err := panel(s, curves, "Bus bandwidth (GB/s)", func(i int, micros float64) float64 {
		const bytesPerMicroInGBPerSecond = 1e-3
		return s.Setup.Target().BusFactor() * float64(s.Table.Sizes[i]) / micros * bytesPerMicroInGBPerSecond
	})
	if err != nil {
		return "", err
	}
	bandwidth.Y.Min = 0
	bandwidth.Y.Max *= headroom

	speedUp, err := panel(s, curves, "Speed-up over the default", func(i int, micros float64) float64 {
		return s.Table.Baseline.Points[i].Micros / micros
	})
	if err != nil {
		return "", err
	}
	speedUp.Y.Min, speedUp.Y.Max = speedUpWindow(s)
	threshold := plotter.NewFunction(func(float64) float64 { return 1 / (1 - minGain) })
	threshold.LineStyle = minGainStyle
	speedUp.Add(threshold)

	svg, canvas := newFigure()
	bandwidth.Draw(draw.Crop(canvas, border, panelWidth-figureWidth-gap, border, -border))
	speedUp.Draw(draw.Crop(canvas, panelWidth, -legendWidth-gap, border, -border))
	legendOf(curves).Draw(draw.Crop(canvas, 2*panelWidth, 0, 0, 0))
	return asElement(svg)
}

func newFigure() (*vgsvg.Canvas, draw.Canvas) {
	svg := vgsvg.New(figureWidth, figureHeight)
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	return svg, canvas
}

func asElement(svg *vgsvg.Canvas) (template.HTML, error) {
	var text strings.Builder
	if _, err := svg.WriteTo(&text); err != nil {
		return "", err
	}
	_, element, _ := strings.Cut(text.String(), "<svg") // without the XML prologue
	return template.HTML("<svg" + element), nil
}

func emptyLegend() *plot.Legend {
	legend := plot.NewLegend()
	legend.Top, legend.Left = true, true
	legend.YOffs = -20
	legend.Padding = 3
	legend.TextStyle.Font.Variant = "Sans"
	legend.TextStyle.Font.Size = 10
	return &legend
}

func legendOf(curves chosenCurves) *plot.Legend {
	legend := emptyLegend()
	for _, curve := range curves.named {
		legend.Add(curve.Candidate.String(), &plotter.Line{LineStyle: styleOf(curve.Candidate)})
	}
	if len(curves.others) > 0 {
		legend.Add(plural.Count(len(curves.others), "other"), &plotter.Line{LineStyle: otherStyle})
	}
	legend.Add("minimum gain", &plotter.Line{LineStyle: minGainStyle})
	return legend
}

func panel(s *optimize.SetupResult, curves chosenCurves, title string, height measure) (*plot.Plot, error) {
	p := emptyPanel(title)
	for _, rule := range s.Rules {
		p.Add(band{position(rule.Min.Bytes), position(rule.Max.Bytes), colorOf(rule.Choice.Cell)})
	}
	for _, curve := range curves.others {
		p.Add(&plotter.Line{XYs: traceOf(s.Table.Sizes, curve, height).XYs, LineStyle: otherStyle})
	}
	for _, curve := range curves.named {
		if err := traceOf(s.Table.Sizes, curve, height).addTo(p, styleOf(curve.Candidate)); err != nil {
			return nil, fmt.Errorf("plot %s: %w", curve.Candidate, err)
		}
	}
	p.X.Min -= 0.5
	p.X.Max += 0.5
	return p, nil
}

// position returns where a size lies on the horizontal axis.
func position(bytes uint64) float64 { return math.Log2(float64(bytes)) }

func emptyPanel(title string) *plot.Plot {
	p := plot.New()
	p.Title.Text = title
	p.Title.Padding = 6
	p.X.Label.Text = "Message size"
	p.X.Label.Padding = 6
	p.X.Tick.Marker = plot.TickerFunc(sizeTicks)
	p.Y.Tick.Marker = plot.TickerFunc(roundTicks)
	texts := []*draw.TextStyle{&p.Title.TextStyle, &p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label}
	for _, style := range texts {
		style.Font.Variant = "Sans"
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color = color.Gray{Y: 232}
	grid.Horizontal.Color = grid.Vertical.Color
	p.Add(grid)
	return p
}

// A trace is a curve's measured points, placed in a panel.
type trace struct {
	plotter.XYs
	points []sample.Point
	bars   plotter.YErrorBars // from the slowest launch to the fastest
}

func traceOf(sizes []uint64, curve *sample.Curve, height measure) *trace {
	t := &trace{}
	for i, point := range curve.Points {
		if point.Launches == 0 {
			continue
		}
		at := plotter.XY{X: position(sizes[i]), Y: height(i, point.Micros)}
		t.XYs = append(t.XYs, at)
		t.points = append(t.points, point)
		// A bar to a disturbed time would cross the whole panel, and show a noise that did not count.
		if point.SetAside == 0 && point.Launches > 1 {
			spread := struct{ Low, High float64 }{at.Y - height(i, point.Slowest), height(i, point.Fastest) - at.Y}
			t.bars.XYs = append(t.bars.XYs, at)
			t.bars.YErrors = append(t.bars.YErrors, spread)
		}
	}
	return t
}

func (t *trace) addTo(p *plot.Plot, style draw.LineStyle) error {
	line, dots, err := plotter.NewLinePoints(t.XYs)
	if err != nil {
		return err
	}
	line.LineStyle = style
	dots.GlyphStyleFunc = func(i int) draw.GlyphStyle { return glyphOf(t.points[i], style.Color) }
	t.bars.CapWidth = 3
	t.bars.LineStyle = draw.LineStyle{Color: style.Color, Width: 0.5}
	p.Add(line, dots, &t.bars)
	return nil
}

// A band shades the sizes of a rule in its candidate's colour.
type band struct {
	from, to float64
	color    color.NRGBA
}

func (b band) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, _ := p.Transforms(&canvas)
	left, right := x(max(b.from, p.X.Min)), x(min(b.to, p.X.Max))
	bottom, top := canvas.Min.Y, canvas.Max.Y
	b.color.A = 40
	corners := []vg.Point{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}}
	canvas.FillPolygon(b.color, corners)
}
