package sample

import (
	"maps"
	"slices"

	"gotuner/config"
)

// Offers say of some cells whether NCCL offers them. Nothing is known of the others.
type Offers map[config.Cell]bool

// noteOffers believes only launches of the baseline, since NCCL_PROTO makes NCCL offer what it otherwise would not.
func (set *Set) noteOffers(launch *Launch) {
	if len(launch.Offers) > 0 && launch.Samples[0].Candidate == Baseline {
		maps.Copy(inner(&set.offers, launch.Setup), launch.Offers)
	}
}

// OffersIn returns what the baseline's launches of a setup told.
func (set *Set) OffersIn(setup Setup) Offers {
	setup.Data = ""
	return set.offers[setup]
}

// Tell reports whether NCCL offers any cell of a collective that a choice may run, and whether that is known.
func (o Offers) Tell(collective config.Collective, choice config.Choice) (isOffered, isKnown bool) {
	cells := slices.DeleteFunc(collective.Cells(), func(cell config.Cell) bool {
		_, isListed := o[cell]
		return !isListed || !choice.Includes(cell)
	})
	return slices.ContainsFunc(cells, func(cell config.Cell) bool { return o[cell] }), len(cells) > 0
}
