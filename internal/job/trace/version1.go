package trace

// #include "version1.h"
import "C"

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"unsafe"
)

const (
	tablesBytes = C.sizeof_v1Tables
	recordBytes = C.sizeof_v1Record

	// chunkBytes is how much of a ring is read at a time.
	chunkBytes = 256 << 10
)

// Version 1 has no times of the host. Its calls get one that only a sure checkpoint reaches, and a checkpoint is sure
// if it covers at least half of what its rank launched.
const timeOfVersion1 = Forever - 1

// mappedBytes returns the size of all that comes before the description.
func mappedBytes(capacity int) int { return tablesBytes + capacity*recordBytes }

// bytesOf returns the memory of values that hold no pointers. Both architectures that NCCL runs on are little-endian.
func bytesOf[T any](first *T, count int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(first)), count*int(unsafe.Sizeof(*first)))
}

// readVersion1 reads a file that a job may still be writing, and leaves out the records that are not whole.
func readVersion1(source *io.SectionReader, withCalls bool) (*File, error) {
	tables := new(C.v1Tables)
	header := &tables.header
	// The header is read first, so all that it counts has been written.
	_, err := source.ReadAt(bytesOf(tables, 1), 0)
	descriptionAt, descriptionBytes := int64(mappedBytes(int(header.capacity))), int64(header.descriptionBytes)
	switch {
	case err != nil, source.Size() < descriptionAt+descriptionBytes:
		return nil, truncated(source.Size())
	case header.capacity == 0:
		return nil, fmt.Errorf("%w: it has no room for records", errDamaged)
	}
	f := &File{
		Format:           1,
		Written:          Forever,
		Leads:            header.leads != 0,
		HasTuner:         header.hasTuner != 0,
		LaunchedGroups:   uint64(header.launchedGroups),
		UnlaunchedGroups: uint64(header.unlaunchedGroups),
		Progress:         uint64(header.kernelLaunches + header.endedChannels),
		DroppedTimes:     uint64(header.droppedTimes),
		OpsWithoutTotal:  uint64(header.opsWithoutTotal),
	}
	err = json.NewDecoder(io.NewSectionReader(source, descriptionAt, descriptionBytes)).Decode(&f.Description)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	f.Checkpoints = checkpointsOf(tables, f.LaunchedGroups)
	end, capacity := uint64(header.records), uint64(header.capacity)
	f.Totals = totalsOf(tables)
	if !withCalls {
		return f, nil
	}
	// Under a plan, a file that leads kept its first records, and any other its latest.
	if f.Leads && f.Pin != "" {
		end = min(end, capacity)
	}
	return f, f.readRing(source, end, capacity)
}

func checkpointsOf(tables *C.v1Tables, launched uint64) []Checkpoint {
	var checkpoints []Checkpoint
	groups := uint64(1)
	for _, hash := range tables.checkpoints[1:] {
		// A network file system may show a hash later than the count.
		if groups > launched || hash == 0 {
			break
		}
		checkpoint := Checkpoint{Groups: groups, Hash: uint64(hash)}
		if 2*groups >= launched {
			checkpoint.Time = Forever
		}
		checkpoints = append(checkpoints, checkpoint)
		groups += 1 << max(bits.Len64(groups)-C.v1CheckpointBits, 0)
	}
	return checkpoints
}

func totalsOf(tables *C.v1Tables) []Total {
	stored := tables.totals[:]
	slices.SortFunc(stored, func(a, b C.v1Total) int { return cmp.Compare(a.key, b.key) })
	var totals []Total
	for _, sums := range stored {
		key := traitsOf(uint64(sums.key))
		if sums.calls == 0 || sums.invertedSmallest == 0 || !key.isValid() {
			continue
		}
		total := key.total()
		total.Smallest, total.Largest = ^uint64(sums.invertedSmallest), uint64(sums.largest)
		total.Calls, total.Bytes, total.Nanos = uint64(sums.calls), uint64(sums.bytes), uint64(sums.nanos)
		// A running job may raise these while they are read.
		total.Replays = uint64(min(sums.replays, sums.calls))
		total.TimedCalls = uint64(min(sums.timedCalls, sums.calls))
		total.Samples = total.TimedCalls
		totals = append(totals, total)
	}
	return totals
}

// mix is the hash of a record's checks.
func mix(hash, word uint64) uint64 {
	hash = (hash^word)*0x9e3779b97f4a7c15 + 1
	return hash ^ hash>>32
}

// readRing reads the records before position end, oldest first.
func (f *File) readRing(file io.ReaderAt, end, capacity uint64) error {
	buffer := make([]C.v1Record, chunkBytes/recordBytes)
	position := end - min(end, capacity)
	for position < end {
		slot := position % capacity
		chunk := buffer[:min(uint64(len(buffer)), end-position, capacity-slot)]
		if _, err := file.ReadAt(bytesOf(&chunk[0], len(chunk)), int64(mappedBytes(int(slot)))); err != nil {
			return err
		}
		for i := range chunk {
			f.addRecord(&chunk[i], position)
			position++
		}
	}
	return nil
}

// addRecord adds the record that should have a position, if it is there and whole.
func (f *File) addRecord(record *C.v1Record, position uint64) {
	if uint64(record.stamp>>C.v1StateBits) > position {
		// The job has overwritten it. Keeping the older records would leave a gap after them.
		f.Ops = f.Ops[:0]
		f.Asks = f.Asks[:0]
		return
	}
	word, offered := uint64(record.traits), uint64(record.offered)
	group, bytes := uint64(record.group), uint64(record.bytes)
	check := mix(mix(mix(mix(mix(0, position), group), bytes), word), offered)
	t := traitsOf(word)
	if uint32(check) != uint32(record.check) || !t.isValid() {
		return
	}
	if t.isAsk() {
		ask := t.ask(group, bytes, offered)
		ask.Noted = timeOfVersion1
		f.Asks = append(f.Asks, ask)
		return
	}
	op := t.op(group, bytes)
	op.Noted = timeOfVersion1
	op.Start, op.End, op.Ended = timesOf(record, position)
	f.Ops = append(f.Ops, op)
}

func timesOf(record *C.v1Record, position uint64) (start, end uint64, ended bool) {
	start, end = uint64(record.start), uint64(record.end)
	hasEnded := uint64(record.stamp) == position<<C.v1StateBits+C.v1Ended
	if !hasEnded || uint32(mix(mix(mix(0, position), start), end)) != uint32(record.timesCheck) {
		return 0, 0, false
	}
	return start, end, true
}
