package stats

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotuner/config"
	"gotuner/internal/job/origin"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/lists"
	"gotuner/match"
)

// Merge reads every file but traces in and below dir, which a job may still be writing.
// The folder of a tuning holds many other files, so there it reads only those that are named as ours.
func Merge(dir string) (*Summary, error) {
	// An unreadable entry is only skipped, but an unreadable dir is an error.
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	m := merger{
		summary:   Summary{Skipped: []Skipped{}}, // JSON shows this as [], not as null
		processes: map[process]bool{},
		shapes:    map[match.Comm]*tally{},
		policies:  map[string]*Policy{},
	}
	_, err = os.Stat(filepath.Join(dir, "live", trial.SwitchesFolder))
	isOfTuning := err == nil || slices.ContainsFunc(entries, isManifest)
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		mayBeOurs := filepath.Ext(name) == extension || !isOfTuning && !trace.IsTraceName(name)
		if err == nil && !entry.IsDir() && mayBeOurs {
			err = m.addFile(path)
		}
		if err != nil {
			m.summary.Skipped = append(m.summary.Skipped, Skipped{File: path, Cause: err.Error()})
		}
		return nil
	})
	return m.finish(), err
}

func isManifest(entry fs.DirEntry) bool {
	return entry.Name() == "tune.json" || strings.HasSuffix(entry.Name(), "-launches.json")
}

type process struct {
	host string
	pid  int
}

type merger struct {
	summary   Summary
	total     tally
	processes map[process]bool
	shapes    map[match.Comm]*tally
	policies  map[string]*Policy // by fingerprint
}

// A tally is traffic that is still being summed.
type tally struct {
	Traffic
	histogram histogram
	details   details
}

func (m *merger) addFile(path string) error {
	file, err := readFile(path)
	if err != nil {
		return err
	}
	policy, err := m.policyOf(file)
	if err != nil {
		return err
	}
	m.summary.Communicators++
	m.processes[process{file.Host, file.PID}] = true
	policy.Hosts = append(policy.Hosts, file.Host)
	if file.Library != "" {
		policy.Libraries = withNew(policy.Libraries, file.Library)
		others := origin.OtherLibraries(file.MeasuredUnder, file.Library)
		policy.OtherLibraries = withNew(policy.OtherLibraries, others...)
	}
	for i := range policy.Rules {
		policy.Rules[i].add(file.choices[i])
	}

	shape := match.Comm{Nodes: file.Nodes, Ranks: file.Ranks}
	if m.shapes[shape] == nil {
		m.shapes[shape] = &tally{}
	}
	m.shapes[shape].add(file, policy)
	m.total.add(file, policy)
	file.Lines, file.Rules = nil, nil
	counted := File{Description: file.Description, modified: file.modified}
	for _, counts := range file.choices {
		counted.Calls += counts.Hits
	}
	m.summary.Files = append(m.summary.Files, counted)
	return nil
}

func withNew(set []string, values ...string) []string {
	return lists.Distinct(append(set, values...))
}

func (t *tally) add(file *fileContents, policy *Policy) {
	for i, counts := range file.choices {
		t.Calls += counts.Hits
		t.Differed += counts.Differed
		if i == len(policy.Rules)+switchedChoice {
			t.DecidedBy.Switch += counts.Hits
			continue
		}
		if i >= len(policy.Rules) {
			t.Fallbacks += counts.Hits
		}
		if policy.BaseTuner != "" && policy.leavesCell(i) {
			t.ToBaseTuner += counts.Hits
		}
		switch isRule := i < len(policy.parsed); {
		case isRule && !policy.parsed[i].Choice.AsksNothing():
			t.DecidedBy.Rule += counts.Hits
		case !policy.leavesCell(i):
			t.DecidedBy.Fallback += counts.Hits
		case policy.BaseTuner != "":
			t.DecidedBy.BaseTuner += counts.Hits
		default:
			t.DecidedBy.NCCL += counts.Hits
		}
	}
	t.Registered += file.details.RegisteredCalls
	for collective := range file.histogram {
		for i, counts := range file.histogram[collective] {
			t.histogram[collective][i].add(counts)
			cells := &t.details.Cells[collective][i]
			*cells = cells.Join(file.details.Cells[collective][i])
		}
	}
}

// leavesCell reports whether one of a file's choices names no cell. The rules come first, and then the fallback.
func (p *Policy) leavesCell(choice int) bool {
	switch {
	case choice < len(p.parsed):
		return p.parsed[choice].Choice.Cell == config.LeaveToNCCL()
	case choice == len(p.parsed):
		return p.Fallback == config.FallbackNCCL.String()
	}
	return true
}

func (p *Policy) countRulesFor(shape match.Comm) (count int) {
	for _, rule := range p.parsed {
		if match.IsFor(&rule, shape) && !rule.Choice.AsksNothing() {
			count++
		}
	}
	return count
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

func (m *merger) policyOf(file *fileContents) (*Policy, error) {
	if known := m.policies[file.Fingerprint]; known != nil {
		if len(known.Rules) != len(file.Rules) {
			return nil, fmt.Errorf("damaged: other files with fingerprint %s have other rules", file.Fingerprint)
		}
		return known, nil
	}
	parsed, err := config.Parse("", []byte(strings.Join(file.Rules, "\n")))
	if err != nil || len(parsed.Rules) != len(file.Rules) {
		return nil, errors.New("damaged: its rules cannot be read")
	}
	policy := &Policy{
		Fingerprint: file.Fingerprint,
		Source:      file.Source,
		Fallback:    file.Fallback,
		BaseTuner:   file.BaseTuner,
		Rules:       make([]RuleCounts, len(file.Rules)),
		parsed:      parsed.Rules,
	}
	for i, rule := range file.Rules {
		policy.Rules[i] = RuleCounts{Line: file.Lines[i], Rule: rule}
	}
	m.policies[file.Fingerprint] = policy
	return policy, nil
}

func (m *merger) finish() *Summary {
	s := &m.summary
	s.Processes = len(m.processes)
	s.Traffic = m.total.finish()

	// The policy of the most ranks comes first. At this point Hosts still has an entry for each file.
	s.Policies = slices.SortedFunc(maps.Values(m.policies), func(a, b *Policy) int {
		return cmp.Or(len(b.Hosts)-len(a.Hosts), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	for _, policy := range s.Policies {
		slices.Sort(policy.Hosts)
		policy.Hosts = slices.Compact(policy.Hosts)
	}
	for _, shape := range slices.SortedFunc(maps.Keys(m.shapes), match.Comm.Compare) {
		rules := s.Policies[0].countRulesFor(shape)
		s.Shapes = append(s.Shapes, Shape{shape.Nodes, shape.Ranks, m.shapes[shape].finish(), rules})
	}
	return s
}

func (t *tally) finish() Traffic {
	t.Sizes = []Bucket{} // JSON shows this as [], not as null
	for collective := range config.AnyCollective.Each() {
		for highestBit, counts := range t.histogram[collective] {
			if counts.Calls > 0 {
				bucket := newBucket(collective, highestBit, counts)
				bucket.Cells = t.details.Cells[collective][highestBit]
				t.Sizes = append(t.Sizes, bucket)
			}
		}
	}
	return t.Traffic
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
