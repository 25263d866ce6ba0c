package config

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"gotuner/internal/job/text/safetext"
)

// A record is a row as gocsv fills it, in the order of columns.
// Each field has a strict type, because gocsv's own conversions read 010 as 8 and 1.9 as 1.
type record struct {
	Collective collectiveField `csv:"collective_type"`
	Min        minField        `csv:"min_bytes"`
	Max        maxField        `csv:"max_bytes"`
	Algorithm  algorithmField  `csv:"algorithm"`
	Protocol   protocolField   `csv:"protocol"`
	Channels   channelsField   `csv:"channels"`
	Nodes      rangeField      `csv:"nNodes"`
	Ranks      rangeField      `csv:"nRanks"`
	PipeOps    pipeOpsField    `csv:"numPipeOps"`
	RegBuff    regBuffField    `csv:"regBuff"`
}

type (
	collectiveField Collective
	minField        Bound
	maxField        Bound
	algorithmField  Algorithm
	protocolField   Protocol
	channelsField   uint8
	rangeField      Range
	pipeOpsField    int32
	regBuffField    int8
)

func (f *collectiveField) UnmarshalCSV(text string) (err error) {
	// An empty cell is no wildcard here: it is what a spreadsheet's merged cells leave behind.
	if *f = collectiveField(AnyCollective); text == "" || !isWildcard(text) {
		*(*Collective)(f), err = ParseCollective(text)
	}
	return err
}

func (f *minField) UnmarshalCSV(text string) (err error) {
	if isWildcard(text) {
		return fmt.Errorf("%s is not a size; write 0 for no lower bound", safetext.Quote(text))
	}
	*(*Bound)(f), err = parseBound(text)
	return err
}

func (f *maxField) UnmarshalCSV(text string) (err error) {
	if *f = (maxField{Bytes: math.MaxUint64}); !isWildcard(text) {
		*(*Bound)(f), err = parseBound(text)
	}
	return err
}

func (f *algorithmField) UnmarshalCSV(text string) (err error) {
	if *f = algorithmField(AnyAlgorithm); !isWildcard(text) && !strings.EqualFold(text, "none") {
		*(*Algorithm)(f), err = ParseAlgorithm(text)
	}
	return err
}

func (f *protocolField) UnmarshalCSV(text string) (err error) {
	if *f = protocolField(AnyProtocol); !isWildcard(text) && !strings.EqualFold(text, "none") {
		*(*Protocol)(f), err = ParseProtocol(text)
	}
	return err
}

func (f *channelsField) UnmarshalCSV(text string) (err error) {
	*(*uint8)(f), err = ParseChannels(text)
	return err
}

func (f *rangeField) UnmarshalCSV(text string) (err error) {
	*(*Range)(f), err = parseRange(text)
	return err
}

func (f *pipeOpsField) UnmarshalCSV(text string) error {
	if *f = Any; isWildcard(text) {
		return nil
	}
	count, err := parseCount(text)
	*f = pipeOpsField(count)
	return err
}

func (f *regBuffField) UnmarshalCSV(text string) error {
	if *f = Any; isWildcard(text) {
		return nil
	}
	value, err := parseWhole(text)
	if err != nil || value > 1 {
		return fmt.Errorf("%s is not 0, 1 or -1", safetext.Quote(text))
	}
	*f = regBuffField(value)
	return nil
}

func isWildcard(text string) bool {
	switch text {
	case "", "*", "-1", "-1.0", "-1.00", "-1,0", "-1,00", "\u22121":
		return true
	}
	return strings.EqualFold(text, "any")
}

// ParseChannels reads a channel count; a wildcard gives 0, which leaves the count to NCCL.
func ParseChannels(text string) (uint8, error) {
	if isWildcard(text) {
		return 0, nil
	}
	count, err := parseWhole(text)
	if err != nil || count > MaxChannels {
		return 0, fmt.Errorf("%s is outside the safe range; write 1 to %d, or -1 to leave it to NCCL", safetext.Quote(text), MaxChannels)
	}
	return uint8(count), nil
}

func parseBound(text string) (Bound, error) {
	size, divisor, perRank := strings.Cut(text, "/")
	if perRank && !strings.EqualFold(strings.TrimSpace(divisor), "rank") {
		return Bound{}, fmt.Errorf("%s is not a size; write one like 65536, 64K or 64K/rank", safetext.Quote(text))
	}
	if size = strings.TrimSpace(size); strings.EqualFold(size, "max") {
		return Bound{Bytes: math.MaxUint64, PerRank: perRank}, nil
	}
	bytes, err := ParseSize(size)
	return Bound{Bytes: bytes, PerRank: perRank && bytes != 0}, err
}

func parseRange(text string) (Range, error) {
	if isWildcard(text) {
		return Range{}, nil
	}
	first, last, isRange := strings.Cut(text, "..")
	first, last = strings.TrimSpace(first), strings.TrimSpace(last)
	if !isRange {
		last = first
	}
	r := Range{1, NoLimit}
	var firstErr, lastErr error
	if first != "" || last == "" {
		r.Min, firstErr = parseCount(first)
	}
	if last != "" {
		r.Max, lastErr = parseCount(last)
	}
	switch {
	case firstErr != nil:
		return r, fmt.Errorf("%w; write a count like 8, 2..8 or 16.., or -1 for any", firstErr)
	case lastErr != nil:
		return r, lastErr
	case r.Max == 0:
		return r, errors.New("0 matches no communicator; write -1 for any")
	case r.Min > r.Max:
		return r, fmt.Errorf("the range %s runs backwards", safetext.Quote(text))
	case r.Min <= 1 && r.Max == NoLimit:
		return Range{}, nil
	}
	return Range{max(r.Min, 1), r.Max}, nil
}

func (rec *record) rule(line int) Rule {
	return Rule{
		Line:       line,
		Collective: Collective(rec.Collective),
		Min:        Bound(rec.Min),
		Max:        Bound(rec.Max),
		Choice:     Choice{Cell{Algorithm(rec.Algorithm), Protocol(rec.Protocol)}, uint8(rec.Channels)},
		Nodes:      Range(rec.Nodes),
		Ranks:      Range(rec.Ranks),
		PipeOps:    int(rec.PipeOps),
		RegBuff:    int(rec.RegBuff),
	}
}

// checkSizeOrder refuses bounds that hold no size at any of the rule's rank counts.
func checkSizeOrder(rule *Rule) error {
	fewest, most := rule.Ranks.Limits()
	_, _, okAtFewest := rule.Sizes(fewest)
	_, _, okAtMost := rule.Sizes(most)
	switch {
	case rule.Min.PerRank == rule.Max.PerRank && rule.Min.Bytes <= rule.Max.Bytes:
		return nil
	case rule.Min.PerRank != rule.Max.PerRank && (okAtFewest || okAtMost):
		return nil
	case rule.Max.Bytes == 0:
		return fmt.Errorf("min_bytes %s is above max_bytes 0; write max for no limit", rule.Min)
	}
	return fmt.Errorf("min_bytes %s is above max_bytes %s", rule.Min, rule.Max)
}
