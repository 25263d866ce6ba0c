package match

import "gotuner/config"

// A Table holds every decision for one communicator, short of knowing which cells NCCL offers.
type Table struct {
	Comm Comm
	// Choices has one entry per rule, then the fallback's, then one that leaves the call to NCCL.
	Choices []config.Choice
	// Routes is indexed by collective and regBuff. Equal routes share one pointer.
	Routes [config.NumCollectives][2]*Route
}

// CommonPipeOps is the largest numPipeOps that can get a complete layer. NCCL nearly always passes 1.
const CommonPipeOps = 4

// A Route holds the rules for one collective and regBuff value.
type Route struct {
	// Complete[n] decides calls with numPipeOps n by itself. Complete[0] is for the values that no rule names.
	// Compile leaves an entry nil if it would take too much memory.
	Complete [CommonPipeOps + 1]*Layer
	// Parts holds each of the route's rules once, in ascending order of numPipeOps. A part has the rules that agree in
	// collective, regBuff and numPipeOps, and routes share it. The first part is for any numPipeOps.
	// Merging the parts for any numPipeOps with those for a call's own decides that call.
	Parts []*Layer
}

// A Layer divides all sizes into spans.
type Layer struct {
	PipeOps int    // that some of its rules name, or config.Any
	Spans   []Span // ascending; the last ends at the largest size
}

// A Span is a run of sizes with the same candidates.
type Span struct {
	Last uint64
	// Chain indexes Table.Choices, in the order to try. It leaves out rules that
	// cannot win there, and ends with a choice that needs no cell.
	Chain []int32
}

// Spans returns the spans that decide a route's calls with a numPipeOps.
func (t *Table) Spans(route *Route, pipeOps int) []Span {
	return newSpanBuilder(t.Choices).merge(route.partsFor(pipeOps)).Spans
}

// partsFor returns the parts whose rules can match a call with a numPipeOps.
func (r *Route) partsFor(pipeOps int) []*Layer {
	var parts []*Layer
	for _, part := range r.Parts {
		if part.PipeOps == config.Any || part.PipeOps == pipeOps {
			parts = append(parts, part)
		}
	}
	return parts
}
