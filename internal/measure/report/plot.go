package report

import (
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"gotuner/config"
	"gotuner/internal/measure/benchlog"
	"gotuner/internal/measure/optimize"
)

// The first six are Okabe and Ito's, which stay distinct for colour-blind readers.
var palette = []color.NRGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {130, 90, 40, 255}, {120, 80, 200, 255},
	{120, 120, 120, 255}, {150, 170, 0, 255}, {200, 0, 60, 255},
}

const (
	panelWidth  = 400
	legendWidth = 130
	minHeight   = 280
	legendLine  = 14
)

// styleOf gives the default a heavy black line, a cell the same colour in every figure, and channel counts their dashes.
func styleOf(choice config.Choice) draw.LineStyle {
	if choice == benchlog.Default {
		return draw.LineStyle{Color: color.Black, Width: 2}
	}
	style := draw.LineStyle{Color: colorOf(choice.Cell), Width: 1.2}
	if choice.Channels != 0 {
		style.Dashes = []vg.Length{vg.Length(math.Log2(float64(choice.Channels))*1.5 + 1), 2}
	}
	return style
}

func colorOf(cell config.Cell) color.NRGBA {
	// PAT, which allreduce lacks, takes the last colour. A protocol alone takes a darker shade of its first cell's.
	at := slices.IndexFunc(config.AllReduce.Cells(), cell.Includes)
	if at < 0 {
		at = len(palette) - 1
	}
	c := palette[at]
	if cell.Algorithm == config.AnyAlgorithm {
		return color.NRGBA{c.R / 2, c.G / 2, c.B / 2, c.A}
	}
	return c
}

// busBandwidth follows nccl-tests' definition, in GB/s.
func busBandwidth(setup benchlog.Setup, bytes uint64, micros float64) float64 {
	factor, others := 1.0, float64(setup.Ranks-1)/float64(setup.Ranks)
	switch setup.Collective {
	case config.AllReduce:
		factor = 2 * others
	case config.AllGather, config.ReduceScatter:
		factor = others
	}
	return factor * float64(bytes) / micros / 1e3
}

// figure draws bus bandwidth and speed-up side by side. It holds only our own words, never text from a log.
func figure(c *optimize.Comparison, rules []*optimize.Rule) (template.HTML, error) {
	bandwidth, err := panel(c, rules, "Bus bandwidth (GB/s)", func(p optimize.Point, micros float64) float64 {
		return busBandwidth(c.Setup, p.Bytes, micros)
	})
	if err != nil {
		return "", err
	}
	speedUp, err := panel(c, rules, "Speed-up over the default", func(p optimize.Point, micros float64) float64 {
		base, _ := c.Curves[0].At(p.Bytes) // curves hold only the default's sizes
		return base.Micros / micros
	})
	if err != nil {
		return "", err
	}
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.YOffs, legend.Padding = true, true, -20, 3
	legend.TextStyle.Font.Variant, legend.TextStyle.Font.Size = "Sans", 10
	for _, curve := range c.Curves {
		legend.Add(benchlog.Describe(curve.Choice), &plotter.Line{LineStyle: styleOf(curve.Choice)})
	}

	const width = 2*panelWidth + legendWidth
	svg := vgsvg.New(width, vg.Length(max(minHeight, legendLine*(len(c.Curves)+2))))
	canvas := draw.New(svg)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	bandwidth.Draw(draw.Crop(canvas, 4, panelWidth-width-12, 4, -4))
	speedUp.Draw(draw.Crop(canvas, panelWidth, -legendWidth-12, 4, -4))
	legend.Draw(draw.Crop(canvas, 2*panelWidth, 0, 0, 0))
	var text strings.Builder
	if _, err := svg.WriteTo(&text); err != nil {
		return "", err
	}
	_, element, _ := strings.Cut(text.String(), "<svg") // without the XML prologue
	return template.HTML("<svg" + element), nil
}

type pointsWithSpread struct {
	plotter.XYs
	plotter.YErrors
}

func panel(c *optimize.Comparison, rules []*optimize.Rule, title string, value func(p optimize.Point, micros float64) float64) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.X.Tick.Marker = title, "Message size (bytes)", plot.TickerFunc(sizeTicks)
	p.Title.Padding, p.X.Label.Padding, p.Y.Tick.Marker = 6, 6, plot.TickerFunc(roundTicks)
	for _, style := range []*draw.TextStyle{&p.Title.TextStyle, &p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font.Variant = "Sans"
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 232}, color.Gray{Y: 232}
	p.Add(grid)
	for _, rule := range rules {
		p.Add(band{math.Log2(float64(rule.Min.Bytes)), math.Log2(float64(rule.Max.Bytes)), colorOf(rule.Choice.Cell)})
	}
	for _, curve := range c.Curves {
		var data pointsWithSpread
		for _, point := range curve.Points {
			y := value(point, point.Micros)
			data.XYs = append(data.XYs, plotter.XY{X: math.Log2(float64(point.Bytes)), Y: y})
			data.YErrors = append(data.YErrors, struct{ Low, High float64 }{y - value(point, point.Slowest), value(point, point.Fastest) - y})
		}
		if data.XYs == nil {
			continue
		}
		line, dots, err := plotter.NewLinePoints(data)
		if err != nil {
			return nil, fmt.Errorf("plot %s: %w", curve.Choice, err)
		}
		line.LineStyle, dots.GlyphStyle = styleOf(curve.Choice), draw.GlyphStyle{Color: styleOf(curve.Choice).Color, Radius: 1.6, Shape: draw.CircleGlyph{}}
		p.Add(line, dots, &plotter.YErrorBars{XYs: data.XYs, YErrors: data.YErrors, LineStyle: draw.LineStyle{Color: line.Color, Width: 0.5}, CapWidth: 3})
	}
	p.X.Min, p.X.Max, p.Y.Min = p.X.Min-0.5, p.X.Max+0.5, 0
	return p, nil
}

// roundTicks labels an axis from 0 in steps of 1, 2 or 5 times a power of ten.
func roundTicks(_, high float64) (ticks []plot.Tick) {
	step := math.Pow10(int(math.Floor(math.Log10(high))) - 1)
	for _, factor := range []float64{2, 2.5, 2} {
		if high/step > 10 {
			step *= factor
		}
	}
	for i := 0.0; i*step <= high && i <= 10; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: fmt.Sprintf("%.4g", i*step)})
	}
	return ticks
}

// sizeTicks labels an axis of binary logarithms.
func sizeTicks(low, high float64) (ticks []plot.Tick) {
	every := int(high-low)/10 + 1
	for exponent := max(0, int(math.Ceil(low))); exponent <= min(63, int(high)); exponent++ {
		tick := plot.Tick{Value: float64(exponent)}
		if exponent%every == 0 {
			tick.Label = config.FormatSize(1 << exponent)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// A band shades the sizes of a rule in its candidate's colour.
type band struct {
	from, to float64
	color    color.NRGBA
}

func (b band) Plot(canvas draw.Canvas, p *plot.Plot) {
	x, _ := p.Transforms(&canvas)
	left, right := x(max(b.from, p.X.Min)), x(min(b.to, p.X.Max))
	b.color.A = 40
	canvas.FillPolygon(b.color, []vg.Point{{X: left, Y: canvas.Min.Y}, {X: right, Y: canvas.Min.Y}, {X: right, Y: canvas.Max.Y}, {X: left, Y: canvas.Max.Y}})
}
