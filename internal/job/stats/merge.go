package stats

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"gotuner/config"
	"gotuner/internal/job/trace"
	"gotuner/match"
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
	// Policies has an entry per fingerprint. Several mean that ranks disagreed, or that jobs share the directory.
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

// MeanBytes returns the size of the bucket's average call. It stays within the sizes seen, even if the counters were
// read in the middle of a call.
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

// Merge reads every file but traces in and below dir, which a job may still be writing.
func Merge(dir string) (*Summary, error) {
	// An unreadable entry is only skipped, but an unreadable dir is an error.
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	m := merger{
		summary:   Summary{Sizes: []Bucket{}, Skipped: []Skipped{}}, // JSON shows these as [], not as null
		processes: map[process]bool{},
		shapes:    map[match.Comm]uint64{},
		policies:  map[string]*Policy{},
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if err == nil && !entry.IsDir() && !trace.IsTraceName(name) {
			err = m.addFile(path)
		}
		if err != nil {
			m.summary.Skipped = append(m.summary.Skipped, Skipped{File: path, Cause: err.Error()})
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
	shapes    map[match.Comm]uint64 // calls
	policies  map[string]*Policy    // by fingerprint
}

func (m *merger) addFile(path string) error {
	file, err := readFile(path)
	if err != nil {
		return err
	}
	policy := m.policyOf(file)
	if len(policy.Rules) != len(file.Rules) {
		return fmt.Errorf("damaged: other files with fingerprint %s have other rules", file.Fingerprint)
	}
	m.summary.Communicators++
	m.processes[process{file.Host, file.PID}] = true
	policy.Hosts = append(policy.Hosts, file.Host)

	shape := match.Comm{Nodes: file.Nodes, Ranks: file.Ranks}
	for i, counts := range file.choices {
		m.summary.Calls += counts.Hits
		m.summary.Differed += counts.Differed
		m.shapes[shape] += counts.Hits
		if i < len(policy.Rules) {
			policy.Rules[i].add(counts)
		} else {
			m.summary.Fallbacks += counts.Hits
		}
	}
	for collective := range file.histogram {
		for i, counts := range file.histogram[collective] {
			m.histogram[collective][i].add(counts)
		}
	}
	return nil
}

func (r *RuleCounts) add(counts choiceCounts) {
	r.Hits += counts.Hits
	r.PassedOver += counts.PassedOver
	r.Differed += counts.Differed
}

func (b *bucketCounts) add(other bucketCounts) {
	b.Calls += other.Calls
	b.Bytes += other.Bytes
	b.InvertedSmallest = max(b.InvertedSmallest, other.InvertedSmallest)
	b.Largest = max(b.Largest, other.Largest)
}

func (m *merger) policyOf(file *fileContents) *Policy {
	if known := m.policies[file.Fingerprint]; known != nil {
		return known
	}
	policy := &Policy{Fingerprint: file.Fingerprint, Source: file.Source, Fallback: file.Fallback}
	policy.Rules = make([]RuleCounts, len(file.Rules))
	for i, rule := range file.Rules {
		policy.Rules[i] = RuleCounts{Line: file.Lines[i], Rule: rule}
	}
	m.policies[file.Fingerprint] = policy
	return policy
}

func (m *merger) finish() *Summary {
	s := &m.summary
	s.Processes = len(m.processes)
	for shape, calls := range m.shapes {
		s.Shapes = append(s.Shapes, Shape{Nodes: shape.Nodes, Ranks: shape.Ranks, Calls: calls})
	}
	slices.SortFunc(s.Shapes, func(a, b Shape) int { return cmp.Or(a.Nodes-b.Nodes, a.Ranks-b.Ranks) })

	for collective := range config.AnyCollective.Each() {
		for highestBit, counts := range m.histogram[collective] {
			if counts.Calls > 0 {
				s.Sizes = append(s.Sizes, newBucket(collective, highestBit, counts))
			}
		}
	}

	// The policy of the most ranks comes first. At this point Hosts still has an entry for each file.
	s.Policies = slices.SortedFunc(maps.Values(m.policies), func(a, b *Policy) int {
		return cmp.Or(len(b.Hosts)-len(a.Hosts), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	for _, policy := range s.Policies {
		slices.Sort(policy.Hosts)
		policy.Hosts = slices.Compact(policy.Hosts)
	}
	return s
}

func newBucket(collective config.Collective, highestBit int, counts bucketCounts) Bucket {
	from := uint64(1) << highestBit
	if highestBit == 0 {
		from = 0 // the first bucket also holds the size 0
	}
	return Bucket{
		Collective: collective,
		From:       from,
		Smallest:   ^counts.InvertedSmallest,
		Largest:    counts.Largest,
		Calls:      counts.Calls,
		Bytes:      counts.Bytes,
	}
}
