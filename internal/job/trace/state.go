package trace

// #include "layout.h"
import "C"

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// A state is what a process last said of itself. Its communicators have no calls.
type state struct {
	version int
	comms   map[uint64]*File // by their number in the process
	// logEnd is how far the log had been written.
	logEnd              logPlace
	isBehind, hasExited bool
}

// readState takes the trace's main file. A process that has written no state yet has no communicators.
func readState(paths Paths, main *io.SectionReader, version int) (*state, error) {
	s := &state{version: version, comms: map[uint64]*File{}}
	latest, err := latestState(paths)
	if err != nil {
		return nil, err
	}
	var commsEver uint64
	if latest != nil {
		written := HostTime(latest.number())
		if latest.number()&C.traceIsExiting != 0 {
			written, s.hasExited = Forever, true
		}
		commsEver = latest.number()
		s.logEnd = logPlace{segment: latest.number(), offset: int64(latest.number())}
		latest.list(func() { s.addCommunicator(latest, paths.Main, written) })
		if latest.err != nil {
			return nil, latest.err
		}
	}
	for offset := int64(headerBytes); ; {
		frame := readFrame(main, &offset)
		if frame == nil {
			break
		}
		if s.addCommunicator(frame, paths.Main, Forever); frame.err != nil {
			return nil, frame.err
		}
	}
	s.isBehind = latest == nil || uint64(len(s.comms)) < commsEver
	return s, nil
}

// latestState returns the frame of the later of the whole states, after its number. It returns nil if there is none.
func latestState(paths Paths) (latest *decoder, err error) {
	var latestNumber uint64
	for _, path := range paths.States {
		err := withFile(path, func(source *io.SectionReader) error {
			if frame := readFrame(source, new(int64)); frame != nil {
				if number := frame.number(); latest == nil || number > latestNumber {
					latest, latestNumber = frame, number
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return latest, nil
}

func (s *state) addCommunicator(d *decoder, path string, written HostTime) {
	f := &File{Path: path, Format: s.version, Written: written, Number: d.number()}
	s.comms[f.Number] = f
	if err := json.Unmarshal(d.text(), &f.Description); err != nil {
		d.fail(err.Error())
	}
	flags := d.number()
	f.HasTuner = flags&C.traceHasTuner != 0
	f.Leads = flags&C.traceLeads != 0
	f.HasLostEvents = flags&C.traceHasLostEvents != 0
	f.HasOwnClock, f.IsPolled = flags&C.traceHasOwnClock != 0, flags&C.traceIsPolled != 0
	f.LaunchedGroups, f.UnlaunchedGroups, f.Progress = d.number(), d.number(), d.number()
	f.DroppedTimes, f.OpsWithoutTotal = d.number(), d.number()
	f.CapturedCalls, f.CapturedBytes = d.number(), d.number()

	d.list(func() {
		checkpoint := Checkpoint{Groups: d.number(), Hash: d.number(), Time: HostTime(d.number())}
		f.Checkpoints = append(f.Checkpoints, checkpoint)
	})
	slices.SortFunc(f.Checkpoints, func(a, b Checkpoint) int { return cmp.Compare(a.Groups, b.Groups) })
	if recent := d.text(); len(recent) > 0 {
		f.RecentHashes = bytes.Clone(recent) // which lets the frame go
	}
	d.list(func() { f.addTotal(d) })
	if flags&C.traceListens != 0 {
		f.Steering = readSteering(d, s.version)
	}
	if flags&C.traceHasWaits != 0 {
		d.list(func() { f.Waits = append(f.Waits, Wait{d.number(), d.number(), d.number()}) })
	}
}

func (f *File) addTotal(d *decoder) {
	key := traitsOf(d.number())
	if !key.isValid() {
		d.fail("a total of an unknown kind")
		return
	}
	t := key.total()
	t.Smallest, t.Largest, t.Bytes, t.Calls = d.number(), d.number(), d.number(), d.number()
	// The job raises these while they are written.
	t.Replays = min(d.number(), t.Calls)
	t.Nanos, t.TimedCalls, t.Samples = d.number(), d.number(), d.number()
	if f.HasOwnClock && t.TimedCalls > 0 {
		t.Nanos, t.TimedCalls = uint64(float64(t.Nanos)/float64(t.TimedCalls)*float64(t.Calls)), t.Calls
	}
	t.TimedCalls = min(t.TimedCalls, t.Calls)
	if f.HasOwnClock && t.Samples == 0 {
		t.TimedCalls = 0
	}
	if key.isTransfer() {
		f.TransferTotals = append(f.TransferTotals, t)
	} else {
		f.Totals = append(f.Totals, t)
	}
}
