package estimate

import "time"

// This file has the thresholds by which a measurement is judged. A design's own numbers only choose what to try next.

const (
	// confidence is the level of every reported margin, and of every claim that a gain or a loss is ruled out.
	confidence = 0.95
	// SearchErrorRate is how often a search may pick a candidate that gains nothing, or pass over one that gains.
	SearchErrorRate = 0.05
	// OutlierStdDevs is how many standard deviations from what was expected make a time an outlier.
	OutlierStdDevs = 4
	// LeastMarginShare of a gain allows for how it differs between launches, which no steps of one launch can show.
	LeastMarginShare = 0.1

	// GuardTolerance is the rise of a guarded figure that counts as one. In the last round, a rise counts unless noise
	// explains it at least LastGuardRate of the time, so doubt favours the baseline.
	GuardTolerance, LastGuardRate = 0.01, 0.2
)

// These are for the sequential test of blocks (sequential.go).
const (
	// The first block takes firstBlockTime, within these numbers of steps. Each later one is longer by blockGrowth.
	firstBlockTime                  = 16 * time.Second
	leastFirstBlock, mostFirstBlock = 16, 60
	blockGrowth                     = 7.0 / 6

	// LeastPairs come before any gain is approved, and leastPairsForLoss before a loss is. MostBlocks is the last look.
	LeastPairs, leastPairsForLoss = 8, 4
	MostBlocks                    = 32

	// keptShare of a gain must be left, if it fades for as long again as the longest block took.
	keptShare = 0.5
	// The rule of three: a stall that never came in n steps may still come at a rate of 3/n, at 95% confidence. Such
	// stalls are taken to be as long as the job's longest, up to mostUnseenStall of its steps.
	unseenStalls, mostUnseenStall = 3, 32
	// heavyWork is how many times the usual work makes a step an evaluation, say, which both sides must have met.
	heavyWork = 1.5

	// Each recheck's block is longer by recheckGrowth, up to mostRecheckBlock steps. The latest few are judged
	// together.
	recheckGrowth, mostRecheckBlock = 1.5, 1000
	judgedRechecks                  = 4
	// A recheck follows so many times its block, under the rules. Once blocks are at their longest, the pauses grow.
	pausePerRecheck, pauseGrowth = 9, 1.25
)

// These are for stalls (stalls.go).
const (
	// A step has stalled if it takes stallRatio times as long as its work explains. Less than that averages out, and so
	// does a kind of stall that is in more than rareShare of the steps.
	stallRatio = 2
	rareShare  = 0.05
	// Stalls are of one kind unless their lengths are kindGap times apart.
	kindGap = 1.5
	// So many stalls of a kind that only the baseline has are its bad luck by either reading.
	mostUnlucky = 2
)
