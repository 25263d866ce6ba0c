package selftest

import (
	"slices"

	"gotuner/internal/job/text/plural"
)

// maxRanks bounds what a stray variable can make us wait for.
const maxRanks = 1 << 24

func reported(r *Report) bool { return r.Findings != nil }
func loaded(r *Report) bool   { return reported(r) && r.Findings.Ours }
func started(r *Report) bool  { return reported(r) && r.Findings.Started }

// keep returns a new slice of the reports that meet a condition.
func keep(reports []*Report, condition func(*Report) bool) []*Report {
	var kept []*Report
	for _, r := range reports {
		if condition(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

// suiteFor makes a suite whose checks look at the ranks that got far enough.
// A check passes only on every rank, so tear-down fails it for the others, whatever the filter leaves out.
func suiteFor(name, verb string, farEnough func(*Report) bool) *Suite {
	return &Suite{
		Name: name,
		SetUp: func(t *T) {
			t.Ranks = keep(t.Job.Reports, farEnough)
			if len(t.Ranks) == 0 {
				t.Failf("no rank could %s%s", verb, firstObstacle(t.Job))
			}
		},
		TearDown: func(t *T) {
			if len(t.Ranks) == 0 {
				return // set-up has failed the check
			}
			absent := absentRanks(t.Job, t.Ranks)
			lacking := t.Job.numRanks() - len(t.Ranks)
			switch {
			case absent != nil:
				t.blame([]Group{{Value: "did not " + verb, Ranks: absent, Hosts: hostsOf(t.Job, farEnough)}})
			case lacking > 0:
				t.Failf("%s did not %s", plural.Count(lacking, "rank"), verb)
			}
		},
	}
}

func firstObstacle(job *Job) string {
	for _, r := range job.Reports {
		if reported(r) && r.Findings.LoadError != "" {
			return ": " + r.Findings.LoadError
		}
	}
	return ""
}

// absentRanks returns the expected ranks that are not among present, if the launcher numbers its ranks.
func absentRanks(job *Job, present []*Report) (absent []int) {
	if len(job.Reports) > 0 && job.Reports[0].Rank == unknownRank {
		return nil
	}
	size := job.Size
	if n := len(job.Reports); n > 0 {
		size = max(size, job.Reports[n-1].Rank+1)
	}
	seen := make([]bool, min(size, maxRanks))
	for _, r := range present {
		if r.Rank < len(seen) {
			seen[r.Rank] = true
		}
	}
	for rank, ok := range seen {
		if !ok {
			absent = append(absent, rank)
		}
	}
	return absent
}

// hostsOf returns the hosts of the ranks that spoke but did not get far enough.
func hostsOf(job *Job, farEnough func(*Report) bool) []string {
	hosts := []string{}
	for _, r := range job.Reports {
		if !farEnough(r) {
			hosts = append(hosts, r.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
