package tune

import (
	"fmt"
	"time"

	"gotuner/internal/control/desk"
	"gotuner/internal/measure/estimate"
	"gotuner/internal/measure/report"
	"gotuner/internal/text/plural"
	"gotuner/internal/text/safetext"
)

// DescribeJob returns what a status says of the job from its start.
func (o *Options) DescribeJob() desk.Job {
	baseline := desk.Rules{Name: o.Baseline.Name, Fingerprint: o.pinOf(o.Baseline), Lines: o.Baseline.Lines}
	return desk.Job{Baseline: baseline, Fallback: o.Fallback.String(), BaseTuner: o.BaseTuner}
}

// OpenDesk is for a tuning that is no real run. Only a stop that comes later holds for it.
func (o *Options) OpenDesk() *desk.Desk {
	job := o.DescribeJob()
	job.EarlierRequest = desk.StandingRequest(o.Dir).ID
	return desk.Open(o.Dir, job, o.OnStatus)
}

// countSteps names so many timed steps in the job's own.
func (o *observation) countSteps(timed int) string {
	return plural.Count(timed*o.Pattern.JobSteps, "step")
}

func (o *observation) secondsOf(steps int) float64 { return float64(max(steps, 1)) * o.StepNanos / 1e9 }

func (f *searchFindings) progress(stage int, scheduled []candidate, h history) desk.Progress {
	// A candidate has its turn, and then the winner has one on fewer channels.
	const usualRounds = 3
	ample, _ := f.searchLengths()
	left := max(0, usualRounds*ample-f.steps[stage]) + f.planBlocks(0, h).stepsIn(estimate.LeastPairs+1)
	p := desk.Progress{SecondsLeft: f.seen.secondsOf(left)}
	p.Activity = fmt.Sprintf("Searching among %s: %s so far",
		plural.Count(len(scheduled), "candidate"), f.seen.countSteps(f.steps[stage]))
	for _, c := range scheduled {
		p.OnTrial = append(p.OnTrial, fmt.Sprintf("%s for %s", f.seen.choiceOf(c), &f.seen.Classes[c.class]))
	}
	return p
}

func (c *confirmation) progress() desk.Progress {
	blocks := max(estimate.LeastPairs, c.blocks.blocksWithin(c.stepsRun)) + 1
	p := desk.Progress{SecondsLeft: c.seen.secondsOf(c.blocks.stepsIn(blocks) - c.stepsRun)}
	subject := safetext.Printable(c.rules.Name)
	if p.OnTrial = []string{subject}; c.finalists != nil {
		p.OnTrial, subject = c.rules.Lines[:len(c.finalists)], plural.Count(len(c.finalists), "rule")
	}
	p.Activity = fmt.Sprintf("Confirming %s: %d of at least %d pairs of blocks, in %s",
		subject, len(c.Pairs), max(estimate.LeastPairs, len(c.Pairs)+1), c.seen.countSteps(c.stepsRun))
	if c.Known() {
		p.Gain, p.Margin = new(c.Gain()), new(c.Margin())
	}
	return p
}

func (r *trialRun) reportTrial() {
	p := r.task.progress(r.segment)
	p.Phase = desk.Phase(r.Phase)
	r.reportProgress(p)
	if now := r.World.Now(); r.Phase != rechecking && now.Sub(r.reportedAt) >= reportPause {
		r.reportedAt = now
		r.rewriteReport(report.ProgressText(p))
	}
}

var afterVerdict = map[estimate.Conclusion]string{
	estimate.FoundRules:   "The tuning has proven faster rules",
	estimate.NoGain:       "The tuning has found no gain",
	estimate.Inconclusive: "The tuning was inconclusive",
}

func (s *session) reportIdle(result *report.Tuning) {
	p := desk.Progress{Phase: desk.Idle, Activity: afterVerdict[result.Verdict]}
	if result.Verdict != estimate.NoGain {
		p.Gain, p.Margin = result.Gain, result.Margin
	}
	if s.isStopped() {
		p.Activity = "Stopped, so nothing more is tried"
	}
	s.reportProgress(p)
	if result.LostSeconds != nil {
		s.control.Desk.Update(func(status *desk.Status) { status.LostSeconds = *result.LostSeconds })
	}
}

func (s *session) reportProgress(p desk.Progress) {
	s.control.Desk.Update(func(status *desk.Status) {
		status.Progress, status.SlowRank = p, s.slowRank
		if t := s.current; t != nil {
			t.SlowRank = s.slowRank
			status.StepSeconds, status.SavedSeconds = t.Observation.step().Seconds(), t.SavedSeconds
		}
	})
}

// rewriteReport takes a sentence on a tuning that goes on, or "" for one that has its verdict.
func (s *session) rewriteReport(progress string) {
	if s.OnReport == nil {
		return
	}
	t := s.current
	result := describe(s.Options, t)
	if result.InProgress = progress; progress == "" {
		result = t.storedResult()
		result.StoredAt, result.OwnDir = time.Time{}, s.tuningDir(t)
		result.LatestRecheck, result.SlowRank = t.LatestRecheck, t.SlowRank
	}
	var o outcome
	if s.Given == nil {
		o.found = reviewSearch(newStudy(s.Options, t), t.history)
		addTrials(result, o.found)
	}
	o.addCosts(result, t.Observation, t.history)
	s.control.Desk.Update(func(status *desk.Status) { status.LostSeconds = *result.LostSeconds })
	s.OnReport(result)
}
