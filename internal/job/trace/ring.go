package trace

// #include "layout.h"
import "C"

import (
	"encoding/binary"
	"io"

	"gotuner/config"
)

var dataTypes = [C.traceNumTypes]DataType{
	C.traceInt8: "int8", C.traceUint8: "uint8", C.traceInt32: "int32", C.traceUint32: "uint32",
	C.traceInt64: "int64", C.traceUint64: "uint64",
	C.traceFloat16: "float16", C.traceFloat32: "float32", C.traceFloat64: "float64", C.traceBfloat16: "bfloat16",
	C.traceFloat8e4m3: "float8e4m3", C.traceFloat8e5m2: "float8e5m2",
}

// traits are the fields of a traceTraits.
type traits struct {
	kind                     uint8
	collective               config.Collective
	dataType, cell, channels uint8
	isReplayed               bool
	class, candidate         uint8
}

func traitsOf(word uint64) traits {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], word)
	return traits{b[0], config.Collective(b[1]), b[2], b[3], b[4], b[5] != 0, b[6], b[7]}
}

func (t traits) isValid() bool {
	return 0 <= t.collective && t.collective < config.NumCollectives && int(t.dataType) < len(dataTypes)
}

func (t traits) ran() Ran {
	if t.cell >= config.NumAlgorithms*config.NumProtocols {
		return Ran{Channels: int(t.channels)}
	}
	return Ran{Cell: config.CellAt(int(t.cell)), KnownCell: true, Channels: int(t.channels)}
}

// mix is traceMix. Calling that for each record would cost more than all the rest of the reading.
func mix(hash, word uint64) uint64 {
	hash = (hash^word)*0x9e3779b97f4a7c15 + 1
	return hash ^ hash>>32
}

// readRing reads the records before position end, oldest first.
func (f *File) readRing(file io.ReaderAt, end, capacity uint64) error {
	buffer := make([]C.traceRecord, chunkBytes/recordBytes)
	position := end - min(end, capacity)
	for position < end {
		slot := position % capacity
		chunk := buffer[:min(uint64(len(buffer)), end-position, capacity-slot)]
		if _, err := file.ReadAt(bytesOf(&chunk[0], len(chunk)), int64(mappedBytes(int(slot)))); err != nil {
			return err
		}
		for i := range chunk {
			f.addRecord(&chunk[i], position, end)
			position++
		}
	}
	return nil
}

// addRecord adds the record that should have a position, if it is there and whole.
func (f *File) addRecord(record *C.traceRecord, position, end uint64) {
	if uint64(record.stamp>>C.traceStateBits) > position {
		// The job has overwritten it. Keeping the older records would leave a gap after them.
		f.Ops = f.Ops[:0]
		f.Asks = f.Asks[:0]
		return
	}
	word := binary.LittleEndian.Uint64(record.traits[:])
	group, bytes := uint64(record.group), uint64(record.bytes)
	check := mix(mix(mix(mix(mix(0, position), group), bytes), word), uint64(record.offered))
	t := traitsOf(word)
	if uint32(check) != uint32(record.check) || !t.isValid() {
		return
	}
	switch t.kind {
	case C.traceKindOp:
		op := Op{
			Group: group, Collective: t.collective, Bytes: bytes,
			Type: dataTypes[t.dataType], Ran: t.ran(), Replayed: t.isReplayed,
		}
		op.Start, op.End, op.Ended = timesOf(record, position)
		f.Ops = append(withRoom(f.Ops, end-position), op)
	case C.traceKindAsk:
		ask := Ask{
			Group: group, Collective: t.collective, Bytes: bytes,
			Offered: uint64(record.offered), Class: int(t.class), Candidate: int(t.candidate),
		}
		if t.class == C.traceNone {
			ask.Class = NoClass
		}
		f.Asks = append(withRoom(f.Asks, end-position), ask)
	}
}

// withRoom gives a list its room at the first element, which spares a large ring most of its copying.
func withRoom[T any](list []T, room uint64) []T {
	if list == nil {
		return make([]T, 0, room)
	}
	return list
}

func timesOf(record *C.traceRecord, position uint64) (start, end uint64, ended bool) {
	start, end = uint64(record.start), uint64(record.end)
	hasEnded := uint64(record.stamp) == position<<C.traceStateBits+C.traceEnded
	if !hasEnded || uint32(mix(mix(mix(0, position), start), end)) != uint32(record.timesCheck) {
		return 0, 0, false
	}
	return start, end, true
}
