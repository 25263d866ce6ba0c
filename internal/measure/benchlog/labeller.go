package benchlog

import (
	"errors"
	"fmt"

	"gotuner/config"
	"gotuner/internal/measure/sample"
	"gotuner/internal/measure/sweeplog"
	"gotuner/internal/text/safetext"
)

// Where a label can come from, as the inventory says it.
const (
	fromNCCLLines   = "NCCL's own lines in the log"
	fromVariables   = "NCCL_ALGO and NCCL_PROTO in the log"
	fromChannels    = "the least and most channels in the log"
	fromUser        = "the label given"
	fromNames       = "the name"
	fromEnvironment = "the log's environment, which forces nothing"
)

// A labeller says which candidate each sample of one run timed.
type labeller interface {
	// label sets the candidate, given what the log says ran. After an error the sample must not be used.
	label(s *sample.Sample, ran ran) error
}

// newLabeller also completes the setup with the run's settings, which are the variables that force nothing.
// A sweep compares the settings of its launches itself.
func newLabeller(f *file, run *loggedRun, setup *sample.Setup) labeller {
	if run.sweep != nil {
		f.noteLabel("a choice per size, from the rules of gotuner sweep")
		return sweepLabeller{log: run.sweep, setup: *setup}
	}
	run.environment.narrowTo(setup.Collective)
	forced, origin := chooseLabel(f, run.environment, setup.Collective)
	setup.Settings = f.settingsOf(run, forced)
	return runLabeller{file: f, forced: forced, origin: origin}
}

// A sweepLabeller labels a run of gotuner sweep, whose rules can force another candidate at each size.
type sweepLabeller struct {
	log   *sweeplog.Log
	setup sample.Setup
}

func (l sweepLabeller) label(s *sample.Sample, _ ran) error {
	return l.log.Label(s, l.setup)
}

// A runLabeller labels a run in which the same thing was forced at every size.
type runLabeller struct {
	file   *file
	forced label
	origin string
}

func (l runLabeller) label(s *sample.Sample, ran ran) error {
	s.Candidate = l.forced.candidate()
	origin := l.origin
	switch {
	case l.forced.isClear() && s.Candidate == sample.Baseline:
		s.NCCLChoice = ran.MaybeCell
	case ran.unnamed != "":
		return fmt.Errorf("the log says that %s ran, which no rule can ask for", safetext.Quote(ran.unnamed))
	case l.forced.isClear() && !l.forced.namesCell():
		// Only a channel count was forced, so the cell that ran is no part of the candidate.
	case ran.Known:
		choice := s.Candidate.Choice()
		if l.forced.isClear() && !choice.Includes(ran.Cell) {
			l.file.warn(fmt.Sprintf("labelled %s, but NCCL ran %s, which is what counts", choice, ran.Cell))
		}
		choice.Cell = ran.Cell
		s.Candidate = sample.Forcing(choice)
		origin = fromNCCLLines
	case !l.forced.isClear() && origin == fromVariables:
		return errors.New("it is unclear what was forced, as NCCL_ALGO and NCCL_PROTO leave NCCL several choices; " +
			"log them with NCCL_DEBUG_SUBSYS=TUNING, or pass LABEL=PATH, with a label such as default or tree-ll128")
	case !l.forced.isClear():
		return errors.New(
			"it is unclear what was forced; pass LABEL=PATH, with a label such as default, ring or tree-ll128")
	}
	l.file.noteLabel(s.Candidate.String() + ", from " + origin)
	return nil
}

// chooseLabel finds what was forced in a run. The variables in the log outrank the user's label, which outranks the
// names of the file and its folders.
func chooseLabel(f *file, env environment, collective config.Collective) (forced label, origin string) {
	forced, origin = labelOutsideLog(f)
	if env.forcesNothing() && forced.isEmpty() {
		return labelOf(sample.Baseline), fromEnvironment
	}
	if channels := env.forcedChannels(); channels.named && forced.isEmpty() && !env.setsAlgoOrProto() {
		return label{channels: channels}, fromChannels
	}
	if !env.setsAlgoOrProto() {
		return forced, origin
	}
	if f.labelledAsBaseline() {
		// A site may set these variables for all its jobs, and then they are part of its baseline.
		f.warn("taken as the default, as labelled, though the log shows NCCL_ALGO or NCCL_PROTO set")
		return forced, origin
	}
	inLog := env.label(collective)
	if inLog.ambiguous && f.givenLabel != nil || inLog.isEmpty() && !inLog.ambiguous {
		return forced, origin
	}
	inLog.channels = forced.channels // the two variables cannot set a channel count
	return inLog, fromVariables
}

func labelOutsideLog(f *file) (forced label, origin string) {
	if f.givenLabel != nil {
		return labelOf(*f.givenLabel), fromUser
	}
	return f.said.label, fromNames
}
