package benchlog

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// A benchmark computes busbw from algbw by a factor that depends on the collective and on the ranks. So each row
// witnesses how many ranks there were, whatever the header lists.

// arithmeticSlack allows for bandwidths that are printed with more digits than their arithmetic kept.
const arithmeticSlack = 1e-6

// An interval holds the values that a rounded number can stand for. It is empty if low exceeds high.
type interval struct{ low, high float64 }

var anyRatio = interval{0, math.Inf(1)}

func (i interval) intersect(other interval) interval {
	return interval{max(i.low, other.low), min(i.high, other.high)}
}

func (i interval) includes(value float64) bool { return i.low <= value && value <= i.high }

// isOfOneRank reports whether busbw is 0 where algbw is not. With two ranks it is already half of algbw.
func (i interval) isOfOneRank() bool { return i.low == 0 && i.high < 0.25 }

// busRatio returns what busbw ÷ algbw can have been before both were rounded for printing.
func busRatio(algbw, busbw string) interval {
	alg, algIsKnown := beforeRounding(algbw)
	bus, busIsKnown := beforeRounding(busbw)
	if !algIsKnown || !busIsKnown {
		return anyRatio
	}
	return interval{bus.low / alg.high, bus.high / alg.low}
}

// beforeRounding widens a bandwidth by half a unit of its last digit. The result's upper end is above 0.
func beforeRounding(text string) (values interval, isKnown bool) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(0 <= value && value < math.Inf(1)) {
		return interval{}, false
	}
	digits, exponentText, _ := strings.Cut(strings.ToLower(text), "e")
	_, decimals, _ := strings.Cut(digits, ".")
	exponent := 0
	if exponentText != "" {
		exponent, _ = strconv.Atoi(exponentText) // it parsed as part of the number
	}
	margin := math.Pow10(exponent-len(decimals))/2 + arithmeticSlack*value
	return interval{max(0, value-margin), value + margin}, 0 < margin && margin < math.Inf(1)
}

// checkBandwidths fails if the rows were computed for other ranks or another collective than the target's.
func (run *loggedRun) checkBandwidths(target sample.Target) error {
	ratio := run.busRatio
	// Until June 2020 nccl-tests printed equal bandwidths for these two.
	isGatherOrScatter := target.Collective == config.AllGather || target.Collective == config.ReduceScatter
	mayBeEqual := isGatherOrScatter && run.hasOldColumns
	switch {
	case ratio.includes(target.BusFactor()), mayBeEqual && ratio.includes(1):
		return nil
	case ratio.low > ratio.high:
		return errors.New("the rows disagree on busbw / algbw, so they are garbled or come from different runs")
	}
	return fmt.Errorf("busbw / algbw is %.3f, but %s on %d ranks gives %.3f; "+
		"Rank lines are missing, or the rows are of another run or collective",
		ratio.nearest(target.BusFactor()), target.Collective, target.Ranks, target.BusFactor())
}

func (i interval) nearest(value float64) float64 { return min(max(value, i.low), i.high) }
