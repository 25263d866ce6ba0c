package sample

import (
	"cmp"
	"slices"
	"time"

	"gotuner/internal/lists"
)

// maxPlacements bounds what is remembered about where a candidate ran.
const maxPlacements = MaxLaunches

// An origin says where and when a candidate's launches ran, as far as their sources tell.
type origin struct {
	placements  [][]string // the different lists of hosts
	command     string     // of the first launch
	first, last time.Time
}

func (set *Set) originOf(setup Setup, candidate Candidate) *origin {
	byCandidate := inner(&set.origins, setup)
	if byCandidate[candidate] == nil {
		byCandidate[candidate] = &origin{}
	}
	return byCandidate[candidate]
}

func (o *origin) add(launch *Launch) {
	o.command = cmp.Or(o.command, launch.Command)
	o.addDate(launch.Started)
	if launch.Hosts != nil && !o.ranOn(launch.Hosts) && len(o.placements) < maxPlacements {
		o.placements = append(o.placements, launch.Hosts)
	}
}

func (o *origin) addDate(date time.Time) {
	if date.IsZero() {
		return
	}
	if o.first.IsZero() || date.Before(o.first) {
		o.first = date
	}
	if date.After(o.last) {
		o.last = date
	}
}

func (o *origin) ranOn(hosts []string) bool {
	return slices.ContainsFunc(o.placements, func(known []string) bool { return slices.Equal(known, hosts) })
}

// Hosts returns, sorted, every host on which the curve was measured.
func (c *Curve) Hosts() []string { return lists.Distinct(slices.Concat(c.origin.placements...)) }

// HostsMayExplain reports whether a difference between a candidate and the baseline may be one between hosts.
//
// That is so if they never ran on the same hosts. But if both moved from launch to launch, the differences between
// hosts are already in the noise.
func (t *Table) HostsMayExplain(curve *Curve) bool {
	baseline, own := t.Baseline.origin, curve.origin
	if slices.ContainsFunc(own.placements, baseline.ranOn) {
		return false
	}
	return min(len(baseline.placements), len(own.placements)) == 1
}

// A Provenance says where and when a table was measured. What no source told is empty.
type Provenance struct {
	Hosts       []string  `json:"hosts,omitempty"`
	HostsDiffer bool      `json:"hosts_differ,omitempty"` // from launch to launch
	Command     string    `json:"command,omitempty"`      // of a launch of the baseline
	First       time.Time `json:"first_launch,omitzero"`
	Last        time.Time `json:"last_launch,omitzero"`
}

// Provenance returns where and when the table was measured.
func (t *Table) Provenance() Provenance {
	var all origin
	for _, curve := range t.Curves() {
		all.addDate(curve.origin.first)
		all.addDate(curve.origin.last)
		for _, hosts := range curve.origin.placements {
			all.add(&Launch{Hosts: hosts})
		}
	}
	return Provenance{
		Hosts:       lists.Distinct(slices.Concat(all.placements...)),
		HostsDiffer: len(all.placements) > 1,
		Command:     t.Baseline.origin.command,
		First:       all.first,
		Last:        all.last,
	}
}
