package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gotuner/internal/text/safetext"
)

// wildcard is how we write one. isWildcard knows the other spellings.
const wildcard = "*"

// The types of a record's fields. gocsv reads each with its UnmarshalCSV method, and writes it with String.
type (
	collectiveField struct{ value Collective }
	minField        struct{ value Bound }
	maxField        struct{ value Bound }
	algorithmField  struct{ value Algorithm }
	protocolField   struct{ value Protocol }
	channelsField   struct{ value uint8 }
	rangeField      struct{ value Range }
	pipeOpsField    struct{ value int }
	regBuffField    struct{ value int }
)

func (f *collectiveField) String() string { return f.value.String() }
func (f *minField) String() string        { return f.value.String() }
func (f *maxField) String() string        { return f.value.String() }
func (f *algorithmField) String() string  { return f.value.String() }
func (f *protocolField) String() string   { return f.value.String() }
func (f *channelsField) String() string   { return formatCount(int(f.value), 0) }
func (f *rangeField) String() string      { return f.value.String() }
func (f *pipeOpsField) String() string    { return formatCount(f.value, Any) }
func (f *regBuffField) String() string    { return formatCount(f.value, Any) }

func formatCount(count, wildcardCount int) string {
	if count == wildcardCount {
		return wildcard
	}
	return strconv.Itoa(count)
}

func (f *collectiveField) UnmarshalCSV(text string) (err error) {
	// An empty cell is no wildcard here, because it is what a spreadsheet's merged cells leave behind.
	if text != "" && isWildcard(text) {
		f.value = AnyCollective
		return nil
	}
	f.value, err = ParseCollective(text)
	return err
}

func (f *minField) UnmarshalCSV(text string) (err error) {
	if isWildcard(text) {
		return fmt.Errorf("%s is not a size; write 0 for no lower bound", safetext.Quote(text))
	}
	f.value, err = parseBound(text)
	return err
}

func (f *maxField) UnmarshalCSV(text string) (err error) {
	if isWildcard(text) {
		f.value = Bound{Bytes: math.MaxUint64}
		return nil
	}
	f.value, err = parseBound(text)
	return err
}

func (f *algorithmField) UnmarshalCSV(text string) (err error) {
	if isWildcard(text) || strings.EqualFold(text, "none") {
		f.value = AnyAlgorithm
		return nil
	}
	f.value, err = ParseAlgorithm(text)
	return err
}

func (f *protocolField) UnmarshalCSV(text string) (err error) {
	if isWildcard(text) || strings.EqualFold(text, "none") {
		f.value = AnyProtocol
		return nil
	}
	f.value, err = ParseProtocol(text)
	return err
}

func (f *channelsField) UnmarshalCSV(text string) (err error) {
	f.value, err = ParseChannels(text)
	return err
}

func (f *rangeField) UnmarshalCSV(text string) (err error) {
	f.value, err = parseRange(text)
	return err
}

func (f *pipeOpsField) UnmarshalCSV(text string) (err error) {
	if isWildcard(text) {
		f.value = Any
		return nil
	}
	f.value, err = parseCount(text)
	return err
}

func (f *regBuffField) UnmarshalCSV(text string) error {
	if isWildcard(text) {
		f.value = Any
		return nil
	}
	value, err := parseWhole(text)
	if err != nil || value > 1 {
		return fmt.Errorf("%s is not 0, 1 or -1", safetext.Quote(text))
	}
	f.value = int(value)
	return nil
}

// isWildcard also knows -1 as spreadsheets format it: with decimal places, or with Unicode's minus sign.
func isWildcard(text string) bool {
	switch text {
	case "", wildcard, "-1", "-1.0", "-1.00", "-1,0", "-1,00", "\u22121":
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
		return 0, fmt.Errorf("%s is outside the safe range; write 1 to %d, or -1 to leave it to NCCL",
			safetext.Quote(text), MaxChannels)
	}
	return uint8(count), nil
}

func parseBound(text string) (Bound, error) {
	size, divisor, perRank := strings.Cut(text, "/")
	if perRank && !strings.EqualFold(strings.TrimSpace(divisor), "rank") {
		return Bound{}, fmt.Errorf("%s is not a size; write one like 65536, 64K or 64K/rank", safetext.Quote(text))
	}
	size = strings.TrimSpace(size)
	if strings.EqualFold(size, "max") {
		return Bound{Bytes: math.MaxUint64, PerRank: perRank}, nil
	}
	bytes, err := ParseSize(size)
	// 0/rank is 0, and must have the same fingerprint.
	return Bound{Bytes: bytes, PerRank: perRank && bytes != 0}, err
}

// parseRange gives ranges that hold the same counts the same value, so that they have the same fingerprint.
func parseRange(text string) (Range, error) {
	if isWildcard(text) {
		return Range{}, nil
	}
	r, err := parseRangeEnds(text)
	switch {
	case err != nil:
		return Range{}, err
	case r.Max == 0:
		return Range{}, errors.New("0 matches no communicator; write -1 for any")
	case r.Min > r.Max:
		return Range{}, fmt.Errorf("the range %s runs backwards", safetext.Quote(text))
	case r.Min <= 1 && r.Max == NoLimit:
		return Range{}, nil
	}
	return Range{max(r.Min, 1), r.Max}, nil
}

// parseRangeEnds reads 8, 2..8, 16.. or ..4. One end may be open, but not both.
func parseRangeEnds(text string) (r Range, err error) {
	first, last, isRange := strings.Cut(text, "..")
	first = strings.TrimSpace(first)
	last = strings.TrimSpace(last)
	if !isRange {
		last = first
	}
	r = Range{1, NoLimit}
	if first != "" || last == "" {
		r.Min, err = parseCount(first)
		if err != nil {
			return r, fmt.Errorf("%w; write a count like 8, 2..8 or 16.., or -1 for any", err)
		}
	}
	if last != "" {
		r.Max, err = parseCount(last)
	}
	return r, err
}

// checkSizeOrder refuses bounds that hold no size at any of the rule's rank counts.
func checkSizeOrder(rule *Rule) error {
	if holdsSomeSize(rule) {
		return nil
	}
	advice := ""
	if rule.Max.Bytes == 0 {
		advice = "; write max for no limit"
	}
	return fmt.Errorf("%s %s is above %s %s%s", minColumn.name, rule.Min, maxColumn.name, rule.Max, advice)
}

func holdsSomeSize(rule *Rule) bool {
	if rule.Min.PerRank == rule.Max.PerRank {
		return rule.Min.Bytes <= rule.Max.Bytes
	}
	// Only one bound grows with the ranks, so the two are furthest apart at one end of the rank counts.
	fewest, most := rule.Ranks.Limits()
	_, _, okAtFewest := rule.Sizes(fewest)
	_, _, okAtMost := rule.Sizes(most)
	return okAtFewest || okAtMost
}
