package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gotuner/config"
	"gotuner/internal/measure/sample"
)

// finishRun passes a run on as a launch, or says in the inventory why it is of no use.
func (f *file) finishRun(run *loggedRun) {
	f.reader.Runs++
	f.reader.Rows += run.rows.numAdded

	setup, err := f.setupOf(run)
	if err != nil {
		f.leaveOut(err.Error())
		return
	}
	labeller := newLabeller(f, run, &setup)
	launch := &sample.Launch{
		Path:     f.path,
		Setup:    setup,
		Channels: run.channels,
		Offers:   run.model.offers[setup.Collective],
		Samples:  f.samples(run, run.rows.merged, labeller, setup.Collective),
		Hosts:    run.devices.hosts(),
		Command:  run.command,
		Started:  run.started,
	}
	// A sweep writes one log per launch, so its logs are no copies even when their times agree.
	if len(launch.Samples) > 0 && run.sweep == nil {
		if err := f.reader.likeness.check(f, run, launch); err != nil {
			f.leaveOut(err.Error())
			return
		}
		if numCopied := f.reader.seenRuns.add(run, launch); numCopied > 0 {
			f.leaveOut(copyReason(numCopied, len(run.rows.merged)))
			launch.Samples = f.samples(run, run.rows.merged[numCopied:], labeller, setup.Collective)
		}
	}
	if len(launch.Samples) == 0 {
		return
	}
	if !run.hasFooter {
		f.warn("the run died part-way; its complete rows are used")
	}
	if run.validationOff {
		f.warn("validation was off, so wrong values would have gone unseen")
	}
	f.reader.Visit(launch)
}

func copyReason(numCopied, numRows int) string {
	if numCopied < numRows {
		return copiedRows
	}
	return copyOfARun
}

// samples returns a labelled sample for each row that can be used, and leaves out the others.
func (f *file) samples(run *loggedRun, rows []mergedRow, l labeller, collective config.Collective) []sample.Sample {
	// When the run had wrong values and no row shows them, any size may be at fault.
	allWrong := run.hasWrongValues && !run.rows.anyWrong()

	var samples []sample.Sample
	for _, r := range rows {
		s := sample.Sample{Bytes: r.bytes, Data: r.data, Micros: r.meanMicros(), Wrong: r.wrong || allWrong}
		// NCCL's line about a size can also follow the row.
		ran := cmp.Or(r.ran, run.whatRan[r.bytes])
		if err := labelSample(&s, l, ran, collective); err != nil {
			f.leaveOut(err.Error())
			continue
		}
		samples = append(samples, s)
	}
	return samples
}

// labelSample sets the sample's candidate, or returns why the sample cannot be used.
func labelSample(s *sample.Sample, l labeller, ran ran, collective config.Collective) error {
	if s.Bytes == 0 {
		return errors.New("rows of size 0, which NCCL does not tune")
	}
	if err := l.label(s, ran); err != nil {
		return err
	}
	return narrowCandidate(s, collective)
}

// narrowCandidate spells out a wildcard that leaves NCCL only one cell, so that nvls and nvls-simple are the same
// candidate. It fails if the candidate leaves NCCL no cell.
func narrowCandidate(s *sample.Sample, collective config.Collective) error {
	choice := s.Candidate.Choice()
	cells := slices.DeleteFunc(collective.Cells(), func(cell config.Cell) bool { return !choice.Includes(cell) })
	if len(cells) == 0 {
		return fmt.Errorf("NCCL never offers %s for %s, so something else ran", choice.Cell, collective)
	}
	if len(cells) == 1 {
		choice.Cell = cells[0]
		s.Candidate = sample.Forcing(choice)
	}
	return nil
}
