package selftest

import (
	"slices"
	"strings"

	"gotuner/internal/text/plural"
)

// maxRanks bounds what a stray variable can make us wait for.
const maxRanks = 1 << 24

// A stage is a step that a rank must get through before later checks can look at it.
type stage struct {
	verb    string
	reached func(*Report) bool
}

// The stages, in order.
var (
	reporting = &stage{"report", reported}
	finding   = &stage{"find a tuner", found}
	loading   = &stage{"load the plugin", loaded}
	starting  = &stage{"get through init", started}

	stages = []*stage{reporting, finding, loading, starting}
)

func reported(r *Report) bool { return r.Findings != nil }
func found(r *Report) bool    { return reported(r) && r.Findings.LoadError == "" }
func loaded(r *Report) bool   { return found(r) && r.Findings.Ours }
func started(r *Report) bool  { return loaded(r) && r.Findings.Started }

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

// suiteFor makes a suite whose checks look at the ranks that got through a stage.
//
// A check passes only on every rank. So the others fail it, whatever the filter leaves out, unless an earlier check
// has failed for them. Then this one counts as skipped, and one cause stays one failure.
func suiteFor(name string, needed *stage) *Suite {
	return &Suite{
		Name: name,
		SetUp: func(t *T) {
			t.Ranks = keep(t.Job.Reports, needed.reached)
			if len(t.Ranks) == 0 {
				t.result.Status = Skipped // tear-down says why
			}
		},
		TearDown: func(t *T) {
			var causes []string
			for _, s := range stages[:slices.Index(stages, needed)+1] {
				switch {
				case !s.stopsAny(t.Job):
				case t.failedAt[s] != "":
					causes = append(causes, t.failedAt[s])
				default:
					s.blame(t)
					t.failedAt[s] = t.result.Name
				}
			}
			see := strings.Join(slices.Compact(causes), ", ")
			switch {
			case causes == nil, t.result.Status == Failed:
			case len(t.Ranks) == 0:
				t.Skipf("no rank got this far; see %s", see)
			default:
				t.Skipf("checked on %d of %s; see %s", len(t.Ranks), plural.Count(t.Job.numRanks(), "rank"), see)
			}
		},
	}
}

// stopped returns the reports of the ranks that got through all earlier stages, but not this one.
func (s *stage) stopped(job *Job) []*Report {
	return keep(job.Reports, func(r *Report) bool {
		first := slices.IndexFunc(stages, func(other *stage) bool { return !other.reached(r) })
		return first >= 0 && stages[first] == s
	})
}

func (s *stage) stopsAny(job *Job) bool {
	return s.stopped(job) != nil || s == reporting && hasSilentRanks(job)
}

func hasSilentRanks(job *Job) bool {
	return len(job.Reports) < max(job.Size, 1) || absentRanks(job) != nil
}

func (s *stage) blame(t *T) {
	t.blame(groupBy(s.stopped(t.Job), func(r *Report) string {
		if s == finding {
			return "did not " + s.verb + ": " + r.Findings.LoadError
		}
		return "did not " + s.verb
	}))
	if s == reporting {
		blameSilentRanks(t)
	}
}

func blameSilentRanks(t *T) {
	job := t.Job
	absent := absentRanks(job)
	switch {
	case len(job.Reports) == 0:
		t.Failf("no rank reported")
	case absent != nil:
		t.blame([]Group{{Value: "never reported", Ranks: absent, Hosts: []string{}}})
	case job.Size > 0 && len(job.Reports) != job.Size:
		t.Failf("%s reported, but the job has %s",
			plural.Count(len(job.Reports), "worker"), plural.Count(job.Size, "rank"))
	}
}

// absentRanks returns the expected ranks that said nothing, if the launcher numbers its ranks.
func absentRanks(job *Job) (absent []int) {
	if len(job.Reports) > 0 && job.Reports[0].Rank == unknownRank {
		return nil
	}
	size := job.Size
	if n := len(job.Reports); n > 0 {
		size = max(size, job.Reports[n-1].Rank+1)
	}
	seen := make([]bool, min(size, maxRanks))
	for _, r := range job.Reports {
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
