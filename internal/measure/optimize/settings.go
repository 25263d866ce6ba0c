package optimize

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/sample"
)

// A SettingsComparison is the same runs under two sets of settings. No rule can follow from it.
type SettingsComparison struct {
	Target    sample.Target    `json:"target"`
	Candidate sample.Candidate `json:"choice"`
	// Faster and Slower are the settings that only those runs had, as KEY=value words.
	Faster string `json:"faster"`
	Slower string `json:"slower"`
	// Gain is the mean over the sizes, and Margin is 0 if the noise is unknown.
	Gain   float64 `json:"gain"`
	Margin float64 `json:"margin"`
	// Least and Most are the sizes with the least and the most gain.
	Least GainAtSize `json:"least"`
	Most  GainAtSize `json:"most"`
	// Doubt is why the gain is not proven, or "".
	Doubt string `json:"doubt,omitempty"`
}

// A GainAtSize is negative for a loss.
type GainAtSize struct {
	Bytes uint64  `json:"bytes"`
	Gain  float64 `json:"gain"`
}

// compareSettings compares the setups that differ only in their settings, each with the one that has the fewest.
func compareSettings(samples *sample.Set) (comparisons []SettingsComparison) {
	setups := samples.Setups()
	slices.SortStableFunc(setups, func(a, b sample.Setup) int {
		return cmp.Compare(len(strings.Fields(a.Settings)), len(strings.Fields(b.Settings)))
	})
	type runs struct {
		setup     sample.Setup // without its settings
		candidate sample.Candidate
	}
	type pair struct {
		first, second sample.Setup
		candidate     sample.Candidate
	}
	references := map[runs]sample.Setup{}
	var pairs []pair
	for _, setup := range setups {
		for _, candidate := range samples.Candidates(setup) {
			alike := runs{setup, candidate}
			alike.setup.Settings = ""
			if reference, has := references[alike]; !has {
				references[alike] = setup
			} else if !samples.Disqualified(setup.Target(), candidate) {
				pairs = append(pairs, pair{reference, setup, candidate})
			}
		}
	}
	// Either side of each pair may be the faster.
	policy := estimate.Screening(0, final.falseAlarmRate).Among(2 * len(pairs))
	for _, p := range pairs {
		table := samples.Across(p.first, p.second, p.candidate)
		if table == nil {
			continue
		}
		if table.Compare(table.Candidates[0], allSizes(table)).Advantage < 0 {
			p.first, p.second = p.second, p.first
			table = samples.Across(p.first, p.second, p.candidate)
		}
		c := newSettingsComparison(table, policy)
		c.Candidate = p.candidate
		c.Faster, c.Slower = settingsOnlyIn(p.second, p.first), settingsOnlyIn(p.first, p.second)
		comparisons = append(comparisons, c)
	}
	return comparisons
}

func allSizes(table *sample.Table) sample.Span { return sample.Span{Last: len(table.Sizes) - 1} }

func settingsOnlyIn(own, other sample.Setup) string {
	isShared := func(word string) bool { return slices.Contains(strings.Fields(other.Settings), word) }
	return strings.Join(slices.DeleteFunc(strings.Fields(own.Settings), isShared), " ")
}

func newSettingsComparison(table *sample.Table, policy estimate.Policy) SettingsComparison {
	faster := table.Candidates[0]
	effect := table.Compare(faster, allSizes(table)).Effect
	c := SettingsComparison{Target: table.Setup.Target(), Gain: effect.Gain(), Margin: effect.Margin()}
	c.Least.Gain, c.Most.Gain = math.Inf(1), math.Inf(-1)
	for i, size := range table.Sizes {
		at := GainAtSize{size, estimate.GainOf(table.Advantage(faster, i))}
		if at.Gain < c.Least.Gain {
			c.Least = at
		}
		if at.Gain > c.Most.Gain {
			c.Most = at
		}
	}
	switch {
	case table.HostsMayExplain(faster):
		c.Doubt = "they ran on different hosts"
	case !effect.Known():
		c.Doubt = "too few runs tell the noise"
	case !policy.ProvesGain(effect):
		c.Doubt = "noise can explain that"
	}
	return c
}
