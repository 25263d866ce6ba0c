package tune

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gotuner/config"
	"gotuner/internal/control"
	"gotuner/internal/job/trace"
	"gotuner/internal/job/trial"
	"gotuner/internal/jsonfile"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/experiment"
	"gotuner/internal/measure/steps"
)

// This file alone knows versions 1 and 2 of the folder. Both had one tuning, whose launches each had a folder with a
// plan and records. Their findings were read from those records at every run, and so was the verdict.

type oldManifest struct {
	request
	Starts      int             `json:"starts"`
	Launches    []oldEntry      `json:"launches"`
	Discarded   int             `json:"discarded"`
	Observation json.RawMessage `json:"observation"`
	Retries     int             `json:"retries"`
	Judged      int             `json:"judged"`
	JudgedAt    time.Time       `json:"judged_at"`
	Reopenings  []reopening     `json:"reopenings"`
	Proven      *oldPlan        `json:"proven"`
}

type oldEntry struct {
	purpose
	Launch int `json:"launch"`
	// Joins says that the job was running before, so that the plan which it began with is not this entry's.
	Joins    bool  `json:"joins"`
	Switches []int `json:"switches"`
	Ending   struct {
		Ending
		ProvenUntil trace.HostTime `json:"proven_until_ns"`
		Steps       int            `json:"steps"`
	} `json:"ending"`
}

type oldPlan struct {
	Alternative *struct{ Rules string }
	Classes     []struct{ Schedule []int }
}

// rules returns those that the plan confirms, or none.
func (p *oldPlan) rules() (rules Rules) {
	if p != nil && p.Alternative != nil {
		rules.Lines = strings.Split(strings.TrimSpace(p.Alternative.Rules), "\n")
	}
	return rules
}

// migrate turns an older folder into today's. It leaves the older files where they are.
func (s *session) migrate() error {
	m := &s.manifest
	if m.Version == 0 || m.Version == format.Version {
		return nil
	}
	var old oldManifest
	path := s.folder.Path(format.ManifestName)
	info, err := os.Stat(path)
	if err := cmp.Or(err, jsonfile.Read(path, &old)); err != nil {
		return err
	}
	m.Starts, m.Reopenings = cmp.Or(old.Starts, len(old.Launches)), old.Reopenings
	if old.Discarded < 0 || old.Discarded >= len(old.Launches) {
		return nil
	}

	var seen *observation
	if old.Observation != nil {
		seen, err = migrateObservation(old.Observation)
	} else {
		seen = s.observeOldLaunch(cmp.Or(old.Launches[len(old.Launches)-1].Launch, len(old.Launches)))
	}
	if seen == nil {
		return err
	}
	t := m.addTuning(s.Options, seen)
	t.Request, t.Retries, t.Judged = old.request, old.Retries, max(0, old.Judged-old.Discarded)
	for i, e := range old.Launches[old.Discarded:] {
		// In version 1, each entry was a launch.
		l := t.addSegment(entry{purpose: e.purpose, Ending: e.Ending.Ending},
			&workers{launch: cmp.Or(e.Launch, old.Discarded+i+1)})
		l.Ending.Kind = cmp.Or(l.Ending.Kind, Ended)
	}
	if err := m.validate(); err != nil {
		return err
	}
	for i, l := range t.history {
		s.readOldSegment(l, old.Launches[old.Discarded+i], seen)
	}
	if old.Judged == len(old.Launches) {
		t.Verdict = s.readOldVerdict(t, old.Proven.rules(), cmp.Or(old.JudgedAt, info.ModTime()))
	}

	// The manifest comes last, so that a migration which is cut short is made again.
	for i, l := range t.history {
		if err := s.writeFindings(t, l); err != nil {
			return err
		}
		t.Segments[i] = l.entry
	}
	if page, err := os.ReadFile(s.folder.Path(experiment.ReportName)); err == nil && t.Verdict != nil {
		_ = os.WriteFile(filepath.Join(s.tuningDir(t), experiment.ReportName), page, 0o666) // a shorter one can be made
	}
	return s.folder.Save()
}

func migrateObservation(text []byte) (*observation, error) {
	var seen observation
	// Version 1 describes a step as so many rounds of some calls, of which the last in the marker begins one.
	var version1 struct {
		HasEstimates bool `json:"has_estimates"`
		Pattern      struct {
			Round []struct {
				steps.Kind
				Times int
			}
			Marker []steps.Kind
			Rounds int
		}
	}
	if err := cmp.Or(json.Unmarshal(text, &seen), json.Unmarshal(text, &version1)); err != nil {
		return nil, err
	}

	if old, pattern := version1.Pattern, &seen.Pattern; len(old.Marker) > 0 {
		pattern.Mark, pattern.JobSteps = old.Marker[len(old.Marker)-1], 1
		for _, repeated := range old.Round {
			if repeated.Kind == pattern.Mark || (steps.Kind{Collective: repeated.Collective}) == pattern.Mark {
				pattern.Marks += repeated.Times * old.Rounds
			}
		}
	}
	// It has only the median step, and does not say on which communicators the job estimates times.
	if seen.Times == nil {
		seen.Times = []float32{float32(seen.StepNanos)}
	}
	if version1.HasEstimates && seen.Estimators == nil {
		for _, c := range seen.Classes {
			seen.Estimators = append(seen.Estimators, estimator{Nodes: c.Nodes, Ranks: c.Ranks})
		}
	}
	return &seen, nil
}

// observeOldLaunch is for one that the user made after the last run. It returns nil if its records show no step.
func (s *session) observeOldLaunch(launch int) *observation {
	ranks := s.readOldRanks(launch)
	if len(ranks) == 0 {
		return nil
	}
	evidence := control.Weigh(ranks, ranks[0].Pin)
	log := &processLog{source: oldLog(findLeader(ranks))}
	if log.readOn(); log.process == nil || evidence.Conflict != nil {
		return nil
	}
	got := observedCalls{process: callsBefore(log.process, evidence.Until()), ranks: ranks}
	seen, _ := watchGoal{roughStep: s.StepTime}.review(got, s.MinGain) // the next launch is then observed
	return seen
}

func (o *Options) readOldRanks(launch int) []*trace.File {
	// Records that cannot be read count as missing.
	ranks, _, _ := trace.ReadAll(filepath.Join(o.launchDir(launch), trial.RecordsFolder), trace.ReadOutline)
	return ranks
}

// readOldSegment finds nothing in records that are gone or that disagree, and the tuning then measures that again.
func (s *session) readOldSegment(l *segment, old oldEntry, seen *observation) {
	if l.Phase == observing {
		l.AllSteps, l.OwnSteps = seen.Steps, seen.Steps
		return
	}
	dir := s.launchDir(l.Launch)
	var plan oldPlan
	if l.Switches = old.Switches; len(l.Switches) > 0 {
		_ = jsonfile.Read(filepath.Join(trial.SwitchDir(dir, slices.Max(l.Switches)), trial.SwitchName),
			&struct{ Plan *oldPlan }{&plan})
	} else if !old.Joins {
		_ = jsonfile.Read(filepath.Join(dir, "plan.json"), &plan)
	}
	if !old.Joins {
		l.Switches = append(l.Switches, 0)
	}

	ranks := s.readOldRanks(l.Launch)
	if len(ranks) == 0 {
		return
	}
	timed := findLeader(ranks)
	if l.Stage > 0 {
		timed = findSeated(ranks, seen.stages()[l.Stage].Seats)
	}
	log := &processLog{source: oldLog(timed), steps: newStepLog(seen, l.Stage)}
	log.readOn()
	if evidence := control.Weigh(ranks, ranks[0].Pin); evidence.Conflict == nil {
		if old.Ending.Steps > 0 {
			log.steps.steps = log.steps.steps[:min(old.Ending.Steps, len(log.steps.steps))]
		}
		l.read(log.steps, max(evidence.Until(), old.Ending.ProvenUntil))
	}
	if l.Phase == confirming {
		l.Rival = plan.rules().digest()
		l.asRival(plan)
	}
}

// oldLog reads a process's calls. Version 1 has a trace for each communicator.
func oldLog(p *steps.Process) control.Log {
	if p.Comms[0].Format > 1 {
		return trace.Follow(p.Comms[0].Path)
	}
	var files wholeLog
	for _, comm := range p.Comms {
		own, _ := trace.Read(comm.Path) // its outline could be read
		files = append(files, own...)
	}
	return files
}

type wholeLog []*trace.File

func (files wholeLog) Next() ([]*trace.File, bool) { return files, false }

// asRival joins the classes that an old confirmation switched into the rival's one.
func (l *segment) asRival(plan oldPlan) {
	for i := range l.Steps {
		step, joined := &l.Steps[i], map[candidate]float64{}
		for c, share := range step.Exposure {
			if c.class < len(plan.Classes) && plan.Classes[c.class].Schedule != nil {
				joined[candidate{trial.RivalClass, c.number}] += share
			}
		}
		step.Exposure, step.Kernels = joined, nil
	}
}

var (
	oldConfirmation = regexp.MustCompile(`# Confirmed: .* is ([\d.]+)% faster \(\+/- ([\d.]+)\) .* over (\d+) fresh`)
	oldNoGain       = "# No gain was found"
)

// readOldVerdict returns nil if the tuning wanted more steps, or if nothing tells its verdict any more. Its history
// then gives one. The rule file has the verdict, and from version 2 the manifest has any proven rules too.
func (s *session) readOldVerdict(t *tuning, proven Rules, at time.Time) *storedVerdict {
	options := *s.Options
	options.Baseline, options.Given, options.BaseTuner = t.Request.Baseline, t.Request.Given, t.Request.BaseTuner
	options.Settings, options.MinGain = t.Request.Settings, 0 // the minimum gain was not stored
	result := describe(&options, t)
	st := newStudy(s.Options, t)
	result.Forecast = st.forecast(&options, t.history.of(observing))

	text, _ := os.ReadFile(s.folder.Path(experiment.RuleFileName)) // the user may have moved it
	isUnedited := s.manifest.HasRuleFile(string(text))
	confirmed := oldConfirmation.FindStringSubmatch(string(text))
	if file, err := config.Parse("", text); err == nil && proven.Lines == nil && confirmed != nil && isUnedited {
		proven = NewRules(file, trial.Fallback)
	}

	switch {
	case proven.Lines != nil:
		result.Verdict = estimate.FoundRules
		if c := reviewConfirmation(st, &proposal{rules: proven}, t.history); c.Known() {
			addConfirmation(result, c)
		}
		if confirmed != nil {
			var gain, margin float64
			_, _ = fmt.Sscan(strings.Join(confirmed[1:], " "), &gain, &margin, &result.ConfirmedSteps) // they matched
			result.Gain, result.Margin = new(gain/100), new(margin/100)
		}
		if result.Gain == nil {
			return nil
		}
		own := len(proven.Lines)
		if options.Given == nil {
			own = max(0, own-len(options.Baseline.Lines))
		}
		AddRules(result, proven.Lines, own)
	case strings.Contains(string(text), oldNoGain):
		result.Verdict = estimate.NoGain
		AddRules(result, options.Baseline.Lines, 0)
	default:
		return nil
	}

	outcome{}.addCosts(result, t.Observation, t.history)
	if isUnedited {
		result.RuleFile = string(text)
	}
	return &storedVerdict{result, result.RuleFile, at, result.Confirmation}
}
