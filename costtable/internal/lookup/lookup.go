// Package lookup calls the C lookup from Go, for costtable's tests, which may not use cgo themselves.
package lookup

/*
#cgo CFLAGS: -I${SRCDIR}/../.. -I${SRCDIR}/../../../nccl_headers
#include <stdlib.h>
#include "search.h"

// A chain holds each cell once at most, wildcards included.
enum { maxPassedOver = (1 + abiNumAlgorithms) * (1 + abiNumProtocols) };

typedef struct {
  costtableAnswer answer;
  int numPassedOver;
  uint32_t passedOver[maxPassedOver];
} observation;

static void notePassedOver(void *listener, const costtableCall *call, uint32_t choice) {
  observation *seen = listener;
  if (seen->numPassedOver == maxPassedOver) abort();
  seen->passedOver[seen->numPassedOver++] = choice;
}

// Like the plugin, it searches only where the shortcut has no answer.
static observation ask(const costtable *table, int collective, size_t bytes, int pipeOps, int regBuff, float *costs,
                       int algorithms, int protocols) {
  const costtableCall call = {collective, pipeOps, algorithms, protocols, regBuff, bytes, costs};
  observation seen = {0};
  bool hasUsualSize = algorithms == abiNumAlgorithms && protocols == abiNumProtocols;
  if (hasUsualSize && costtableShortcut(table, &call, &seen.answer)) return seen;
  seen.answer = costtableSearch(table, &call, notePassedOver, &seen);
  return seen;
}
*/
import "C"

import (
	"slices"
	"unsafe"

	"gotuner/config"
	"gotuner/costtable"
	"gotuner/match"
)

// A Table is a match.Table in C memory.
type Table struct {
	block unsafe.Pointer
}

// New copies a table into C memory, which Free releases.
func New(table *match.Table) (Table, error) {
	block, err := costtable.New(table)
	return Table{block}, err
}

// Free releases the table.
func (t Table) Free() { C.free(t.block) }

// Ask makes a call. It returns what the lookup chose, and the indexes of the choices that it passed over.
func (t Table) Ask(call match.Call, costs match.Costs) (choice config.Choice, passedOver []int) {
	var regBuff C.int
	if call.RegBuff {
		regBuff = 1
	}
	protocols := len(costs[0])
	flat := slices.Concat(costs...)
	seen := C.ask((*C.costtable)(t.block), C.int(call.Collective), C.size_t(call.Bytes), C.int(call.PipeOps), regBuff,
		(*C.float)(&flat[0]), C.int(len(costs)), C.int(protocols))

	choice = config.Choice{Cell: config.LeaveToNCCL(), Channels: uint8(seen.answer.channels)}
	if cell := int(seen.answer.cell); cell >= 0 {
		choice.Algorithm = config.Algorithm(cell / protocols)
		choice.Protocol = config.Protocol(cell % protocols)
	}
	for _, index := range seen.passedOver[:seen.numPassedOver] {
		passedOver = append(passedOver, int(index))
	}
	return choice, passedOver
}
