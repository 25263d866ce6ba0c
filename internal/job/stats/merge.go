package stats

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"gotuner/config"
)

// A Summary merges a directory of stats files. Every count is summed over ranks.
type Summary struct {
	Communicators int      `json:"communicators"` // once per rank
	Processes     int      `json:"processes"`
	Shapes        []Shape  `json:"shapes"`
	Calls         uint64   `json:"calls"`
	Fallbacks     uint64   `json:"fallbacks"`
	Differed      uint64   `json:"differed"` // calls for which NCCL had a cheaper cell than ours
	Sizes         []Bucket `json:"sizes"`
	// Policies has an entry per fingerprint. More than one means that ranks disagreed, or that jobs share the directory.
	Policies []*Policy `json:"policies"`
	Skipped  []Skipped `json:"skipped"`
}

// A Shape counts the calls on communicators of one size.
type Shape struct {
	Nodes int    `json:"nodes"`
	Ranks int    `json:"ranks"`
	Calls uint64 `json:"calls"`
}

// A Bucket counts a collective's calls from one power of two up to the next.
type Bucket struct {
	Collective config.Collective `json:"collective"`
	From       uint64            `json:"from"`
	Smallest   uint64            `json:"smallest"`
	Largest    uint64            `json:"largest"`
	Calls      uint64            `json:"calls"`
	Bytes      uint64            `json:"bytes"`
}

// MeanBytes returns the size of the bucket's average call.
func (b Bucket) MeanBytes() uint64 { return min(max(b.Bytes/b.Calls, b.Smallest), b.Largest) }

// A Policy holds the counts of the processes with one fingerprint. Source and lines are those of the first.
type Policy struct {
	Fingerprint string       `json:"fingerprint"`
	Source      string       `json:"source"`
	Fallback    string       `json:"fallback"`
	Hosts       []string     `json:"hosts"`
	Rules       []RuleCounts `json:"rules"`
}

// RuleCounts says how often a rule won, matched but was not offered, and overruled NCCL.
type RuleCounts struct {
	Line       int    `json:"line"`
	Rule       string `json:"rule"`
	Hits       uint64 `json:"hits"`
	PassedOver uint64 `json:"passed_over"`
	Differed   uint64 `json:"differed"`
}

// Skipped names a file that was left out.
type Skipped struct {
	File  string `json:"file"`
	Cause string `json:"cause"`
}

// Merge reads every file in and below dir, which a job may still be writing.
func Merge(dir string) (*Summary, error) {
	m := merger{processes: map[process]bool{}, shapes: map[Shape]uint64{}, policies: map[string]*Policy{}}
	m.summary.Skipped, m.summary.Sizes = []Skipped{}, []Bucket{}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if err == nil && !entry.IsDir() {
			err = m.addFile(path)
		}
		if err != nil {
			m.summary.Skipped = append(m.summary.Skipped, Skipped{path, err.Error()})
		}
		return nil
	})
	return m.finish(), err
}

type process struct {
	host string
	pid  int
}

type merger struct {
	summary   Summary
	histogram histogram
	processes map[process]bool
	shapes    map[Shape]uint64
	policies  map[string]*Policy
}

func (m *merger) addFile(path string) error {
	r, err := readRecord(path)
	if err != nil {
		return err
	}
	policy := m.policyOf(r)
	if len(policy.Rules) != len(r.Rules) {
		return fmt.Errorf("damaged: other files with fingerprint %s have other rules", r.Fingerprint)
	}
	m.summary.Communicators++
	m.processes[process{r.Host, r.PID}] = true
	policy.Hosts = append(policy.Hosts, r.Host)
	for i, counts := range r.choices {
		m.summary.Calls += counts.Hits
		m.summary.Differed += counts.Differed
		m.shapes[Shape{Nodes: r.Nodes, Ranks: r.Ranks}] += counts.Hits
		if i >= len(policy.Rules) {
			m.summary.Fallbacks += counts.Hits
			continue
		}
		rule := &policy.Rules[i]
		rule.Hits, rule.PassedOver, rule.Differed = rule.Hits+counts.Hits, rule.PassedOver+counts.PassedOver, rule.Differed+counts.Differed
	}
	for collective := range r.histogram {
		for i, b := range r.histogram[collective] {
			sum := &m.histogram[collective][i]
			*sum = bucketCounts{sum.Calls + b.Calls, sum.Bytes + b.Bytes, max(sum.InvertedSmallest, b.InvertedSmallest), max(sum.Largest, b.Largest)}
		}
	}
	return nil
}

func (m *merger) policyOf(r *record) *Policy {
	policy := m.policies[r.Fingerprint]
	if policy == nil {
		policy = &Policy{Fingerprint: r.Fingerprint, Source: r.Source, Fallback: r.Fallback, Rules: []RuleCounts{}}
		for i, rule := range r.Rules {
			policy.Rules = append(policy.Rules, RuleCounts{Line: r.Lines[i], Rule: rule})
		}
		m.policies[r.Fingerprint] = policy
	}
	return policy
}

func (m *merger) finish() *Summary {
	s := &m.summary
	s.Processes = len(m.processes)
	for shape, calls := range m.shapes {
		s.Shapes = append(s.Shapes, Shape{shape.Nodes, shape.Ranks, calls})
	}
	slices.SortFunc(s.Shapes, func(a, b Shape) int { return cmp.Or(a.Nodes-b.Nodes, a.Ranks-b.Ranks) })
	for collective := range config.AnyCollective.Each() {
		for topBit, b := range m.histogram[collective] {
			if b.Calls > 0 {
				s.Sizes = append(s.Sizes, Bucket{collective, 1 << topBit &^ 1, math.MaxUint64 - b.InvertedSmallest, b.Largest, b.Calls, b.Bytes})
			}
		}
	}
	s.Policies = slices.SortedFunc(maps.Values(m.policies), func(a, b *Policy) int {
		return cmp.Or(len(b.Hosts)-len(a.Hosts), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	for _, policy := range s.Policies {
		slices.Sort(policy.Hosts)
		policy.Hosts = slices.Compact(policy.Hosts)
	}
	return s
}
