package trace

// #include "layout.h"
import "C"

import (
	"encoding/binary"

	"gotuner/config"
)

var dataTypes = [C.traceNumTypes]DataType{
	C.traceInt8: "int8", C.traceUint8: "uint8", C.traceInt32: "int32", C.traceUint32: "uint32",
	C.traceInt64: "int64", C.traceUint64: "uint64",
	C.traceFloat16: "float16", C.traceFloat32: "float32", C.traceFloat64: "float64", C.traceBfloat16: "bfloat16",
	C.traceFloat8e4m3: "float8e4m3", C.traceFloat8e5m2: "float8e5m2",
}

var directions = [C.traceNumDirections]Direction{
	C.traceSend: Send, C.traceReceive: Receive, C.traceSendAndReceive: SendAndReceive, C.traceAllToAll: AllToAll,
}

// traits are the fields of a traceTraits.
type traits struct {
	kind                     uint8
	collective               config.Collective
	dataType, cell, channels uint8
	isReplayed               bool
	class, candidate         uint8
	switchNumber             uint16
}

func traitsOf(word uint64) traits {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], word)
	switchNumber := binary.LittleEndian.Uint16(b[4:])
	return traits{b[0], config.Collective(b[1]), b[2], b[3], b[4], b[5] != 0, b[6], b[7], switchNumber}
}

func (t traits) isValid() bool {
	kinds := int(config.NumCollectives)
	if t.isTransfer() {
		kinds = len(directions)
	}
	return 0 <= t.collective && int(t.collective) < kinds && int(t.dataType) < len(dataTypes)
}

func (t traits) ran() Ran {
	if t.cell >= config.NumCells {
		return Ran{Channels: int(t.channels)}
	}
	return Ran{Cell: config.CellAt(int(t.cell)), KnownCell: true, Channels: int(t.channels)}
}

func (t traits) isAsk() bool      { return t.kind == C.traceKindAsk }
func (t traits) isTransfer() bool { return t.kind == C.traceKindTransfer }

func (t traits) op(group, bytes uint64) Op {
	op := Op{Group: group, Bytes: bytes, Type: dataTypes[t.dataType]}
	if t.isTransfer() {
		op.Direction = directions[t.collective]
	} else {
		op.Collective, op.Ran, op.Replayed = t.collective, t.ran(), t.isReplayed
	}
	return op
}

func (t traits) ask(group, bytes, offered uint64) Ask {
	ask := Ask{
		Group: group, Collective: t.collective, Bytes: bytes,
		Offered: offered, Class: int(t.class), Candidate: int(t.candidate), Switch: int(t.switchNumber),
	}
	if t.class == C.traceNone {
		ask.Class = NoClass
	}
	return ask
}

// total returns a Total that has no sums yet.
func (t traits) total() Total {
	op := t.op(0, 0)
	return Total{Collective: op.Collective, Direction: op.Direction, Type: op.Type, Ran: op.Ran}
}
