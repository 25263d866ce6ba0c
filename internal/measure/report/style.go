package report

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"gotuner/config"
	"gotuner/internal/measure/report/bytesize"
	"gotuner/internal/measure/sample"
)

// About this many labels fit along an axis.
const (
	maxTicks     = 10
	maxSizeTicks = 7
)

var (
	// otherStyle is for the curves that the legend has no room for.
	otherStyle   = draw.LineStyle{Color: color.Gray{Y: 205}, Width: 0.5}
	minGainStyle = draw.LineStyle{Color: color.Gray{Y: 70}, Width: 0.7, Dashes: []vg.Length{1, 2}}
)

// The first six colours are Okabe and Ito's, which stay distinct for colour-blind readers.
var palette = []color.NRGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {130, 90, 40, 255}, {120, 80, 200, 255},
	{120, 120, 120, 255}, {150, 170, 0, 255}, {200, 0, 60, 255},
}

// styleOf gives the baseline a heavy black line, and a cell the same colour in every figure.
// A channel count makes the line dashed, with longer dashes for more channels.
func styleOf(candidate sample.Candidate) draw.LineStyle {
	if candidate == sample.Baseline {
		return draw.LineStyle{Color: color.Black, Width: 2}
	}
	choice := candidate.Choice()
	style := draw.LineStyle{Color: colorOf(choice.Cell), Width: 1.2}
	if choice.Channels != 0 {
		dash := 1 + 1.5*math.Log2(float64(choice.Channels))
		style.Dashes = []vg.Length{vg.Length(dash), 2}
	}
	return style
}

// glyphOf marks a point with a dot, or with a ring if some of its launches were set aside.
func glyphOf(point sample.Point, c color.Color) draw.GlyphStyle {
	if point.SetAside > 0 {
		return draw.GlyphStyle{Color: c, Radius: 3.2, Shape: draw.RingGlyph{}}
	}
	return draw.GlyphStyle{Color: c, Radius: 1.6, Shape: draw.CircleGlyph{}}
}

func colorOf(cell config.Cell) color.NRGBA {
	position := slices.IndexFunc(config.AllReduce.Cells(), cell.Includes)
	if position < 0 {
		position = len(palette) - 1 // PAT, which allreduce lacks
	}
	c := palette[position%len(palette)]
	// A protocol alone takes a darker shade of its first cell's colour.
	if cell.Algorithm == config.AnyAlgorithm {
		return color.NRGBA{c.R / 2, c.G / 2, c.B / 2, c.A}
	}
	return c
}

// roundTicks labels an axis in steps of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	step := math.Pow10(int(math.Floor(math.Log10(high-low))) - 1)
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > maxTicks {
			step *= factor
		}
	}
	first := math.Ceil(low / step)
	for i := first; i*step <= high && i <= first+maxTicks; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: rounded(i*step, 4)})
	}
	return ticks
}

// sizeTicks labels an axis whose values are the binary logarithms of sizes.
func sizeTicks(low, high float64) (ticks []plot.Tick) {
	labelEvery := int(high-low)/maxSizeTicks + 1
	for exponent := max(0, int(math.Ceil(low))); exponent <= min(63, int(high)); exponent++ {
		tick := plot.Tick{Value: float64(exponent)}
		if exponent%labelEvery == 0 {
			tick.Label = bytesize.Format(1 << exponent)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}
