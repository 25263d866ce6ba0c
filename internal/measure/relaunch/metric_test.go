package relaunch

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func figureIn(pattern, output string) (value, resolution float64, err error) {
	printed := newOutput(&Metric{Pattern: regexp.MustCompile(pattern)})
	for line := range strings.SplitSeq(output, "\n") {
		printed.readLine([]byte(line))
	}
	return printed.figure.figure()
}

func TestTheFigureIsTheLastMatchAsATerminalShowsIt(t *testing.T) {
	for output, want := range map[string]float64{
		"rate: 1\nrate: 2 rate: 3.5\nbye":           3.5,
		"\x1b[1;32mrate:\x1b[0m \x1b[1m12\x1b[m.5":  12.5,
		" 5%|# | rate: 7\r\x1b[K99%|###| rate: 8\r": 8,
		"rate: 12,345.5, loss: 2":                   12345.5,
		"The rate: 1.5e+03.":                        1500,
		"rate: .5":                                  0.5,
	} {
		got, _, err := figureIn(`rate: ([0-9.,e+]+)`, output)
		require.NoError(t, err, output)
		assert.Equal(t, want, got, output)
	}
	_, resolution, _ := figureIn(`^(\S+)$`, "bar\r12.5")
	assert.InDelta(t, 0.1/12.5, resolution, 1e-12)
}

func TestWhatIsNoWholePositiveNumberIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{`rate: (\S+)`, "nothing", "no line"},
		{`rate: (\S+)`, "rate: 5\nrate: 0.00", "no positive number"},
		{`rate: (\S+)`, "rate: -3", "no positive number"},
		{`rate: (\S+)`, "rate: nan", "no positive number"},
		{`rate: (\S+)`, "rate: inf", "no positive number"},
		{`rate: (\S+)`, "rate: 12,5", "no positive number"},
		{`rate: (\S+)`, "rate: 0,125", "no positive number"},
		{`rate: ([0-9.]+)`, "rate: 6,543", "only a part"},
		{`rate: ([0-9.]+)`, "rate: 1.2e+04", "only a part"},
		{`rate: (\d+)`, "rate: 6.5", "only a part"},
		{`([0-9.]+) tok/s`, "6,543 tok/s", "only a part"},
		{`([0-9.]+) tok/s`, "rate: -5 tok/s", "only a part"},
	} {
		_, _, err := figureIn(c[0], c[1])
		assert.ErrorContains(t, err, c[2], c[1])
	}
}

// The lines are made up, in the layouts that those programs print.
func TestTheManualsPatternsFindTheirFigures(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/tune-metric.md")
	require.NoError(t, err)
	const serving = "Output token throughput (tok/s):         41.50     \n" +
		"Peak output token throughput (tok/s):    77.00"
	for job, output := range map[string]string{
		"vllm bench serve": serving,
		"Megatron":         " iteration 20/ 20 | elapsed time per iteration (ms): 41.5 | learning rate: 1.0E-04 |",
		"NeMo":             "Training epoch 0, iteration 9/9 | train_step_timing in s: 41.5 | consumed_samples: 8",
		"MaxText":          "completed step: 9, TFLOP/s/device: 9.000, Tokens/s/device: 41.500, loss: 3.1",
		"torchtitan": "\x1b[31mstep: 20  \x1b[34mtps: 6,543  \x1b[36mtflops: 41.50  \x1b[35mmfu: 4.20%\x1b[39m\n" +
			"\x1b[33mvalidate step: 20  \x1b[34mtps: 9,999\x1b[39m",
	} {
		row := regexp.MustCompile(`(?m)^\|[^|]*` + job + "[^|]*\\| `--metric '([^']+)'").FindSubmatch(manual)
		require.NotNil(t, row, job)
		got, _, err := figureIn(string(row[1]), output)
		require.NoError(t, err, job)
		assert.Contains(t, []float64{41.5, 6543}, got, job)
	}
}
