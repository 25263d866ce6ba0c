package match

// What a layer takes during init, in Go and again in costtable's C form.
const (
	// bytesPerSpan is a Span (32), a costtableSpan (16) and about two of the index's buckets (16 each).
	bytesPerSpan = 80
	// bytesPerCandidate is an entry of a chain (4) and a costtableStep (8).
	bytesPerCandidate = 12
)

// baseBudget is less than the Go runtime itself takes, and holds every complete layer of some hundred rules.
const baseBudget = 4 << 20

// budgetFor returns the bytes that merged layers may take. Beyond the base, that is enough to copy each part once, with
// half as much again for longer chains. Rules for each collective above a last line for all of them need just that.
func budgetFor(parts []part) int {
	total := 0
	for _, p := range parts {
		total += sizeOf(p.layer).bytes()
	}
	return baseBudget + total + total/2
}

type layerSize struct {
	spans, candidates, longestChain int
}

func sizeOf(layer *Layer) layerSize {
	size := layerSize{spans: len(layer.Spans)}
	for _, span := range layer.Spans {
		size.candidates += len(span.Chain)
		size.longestChain = max(size.longestChain, len(span.Chain))
	}
	return size
}

func (s layerSize) bytes() int { return s.spans*bytesPerSpan + s.candidates*bytesPerCandidate }

// mostBytesWhenMerged bounds the size of a merge without doing it. Each merged span ends where a span of some part
// does, and holds at most that span's chain and the longest chain of each other part.
func mostBytesWhenMerged(parts []*Layer) int {
	var sizes []layerSize
	longestChains := 0
	for _, part := range parts {
		size := sizeOf(part)
		sizes = append(sizes, size)
		longestChains += size.longestChain
	}
	total := 0
	for _, size := range sizes {
		size.candidates += size.spans * (longestChains - size.longestChain)
		total += size.bytes()
	}
	return total
}
