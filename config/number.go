package config

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"gotuner/internal/text/safetext"
)

const (
	unitLetters = "KMGTPE"
	// unitBits is the step from one unit to the next: each is 2^10 times the one before.
	unitBits = 10
)

var (
	// The submatches are the whole part, the fraction and the unit. With up to 18 decimal places, the fraction's
	// divisor fits 64 bits.
	sizeWithUnit = lazyRegexp(`(?i)^(\d*)(?:\.(\d{1,18}))?\s*(?:([` + unitLetters + `])(?:i?B)?|B)$`)
	// The submatches are a size with a unit, and the sign.
	edge       = lazyRegexp(`(?i)^(.*[` + unitLetters + `B])\s*([+-])\s*1$`)
	scientific = lazyRegexp(`(?i)^\d+([.,]\d+)?E[+-]?\d+$`)
	// A single dot before three digits stays ambiguous, so it is not a grouping.
	groupedDigits = lazyRegexp(`^[1-9]\d{0,2}(?:(?:[,_'’\pZ]\d{3})+|(?:\.\d{3}){2,})$`)
	zeroDecimals  = lazyRegexp(`[.,]00?$`)

	errOverflow = errors.New("is too large")
	errNotWhole = errors.New("is not a whole number from 0 up")
)

// lazyRegexp keeps compiling out of the library's start-up.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// ParseSize reads a number of bytes, plain or with a binary unit: 65536, 64K, 1.5MiB. It also reads FormatEdge's 64K+1.
func ParseSize(text string) (uint64, error) {
	var size uint64
	var err error
	if parts := edgeParts(text); parts != nil {
		size, err = beside(parts[1], parts[2] == "+")
	} else if parts := unitParts(text); parts != nil {
		size, err = scale(parts[1], parts[2], parts[3])
	} else {
		size, err = parseWhole(text)
	}
	switch {
	case errors.Is(err, errOverflow):
		return 0, fmt.Errorf("%s overflows 64 bits; write max for no upper bound", safetext.Quote(text))
	case err != nil:
		return 0, fmt.Errorf("%s %w; write a size like 65536, 64K or 4G", safetext.Quote(text), err)
	}
	return size, nil
}

// edgeParts returns edge's submatches, or nil. But 2E+1 is a spreadsheet's way to write 20.
func edgeParts(text string) []string {
	if !strings.ContainsAny(text, "+-") || scientific().MatchString(text) {
		return nil
	}
	return edge().FindStringSubmatch(text)
}

// beside returns the size just above or below one with a unit.
func beside(text string, isAbove bool) (uint64, error) {
	parts := unitParts(text)
	if parts == nil {
		return 0, errNotWhole
	}
	size, err := scale(parts[1], parts[2], parts[3])
	switch {
	case err != nil:
		return 0, err
	case isAbove && size == math.MaxUint64:
		return 0, errOverflow
	case isAbove:
		return size + 1, nil
	case size == 0:
		return 0, errNotWhole
	}
	return size - 1, nil
}

// unitParts returns sizeWithUnit's submatches, or nil if text is no number with a unit.
func unitParts(text string) []string {
	if isDigits(text) {
		return nil
	}
	if parts := sizeWithUnit().FindStringSubmatch(text); parts != nil && parts[1]+parts[2] != "" {
		return parts
	}
	return nil
}

// scale computes whole.fraction times a unit, exactly.
func scale(whole, fraction, unit string) (uint64, error) {
	shift := 0
	if unit != "" {
		shift = unitBits * (1 + strings.Index(unitLetters, strings.ToUpper(unit)))
	}
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	divisor := uint64(math.Pow10(len(fraction)))
	high, low := bits.Mul64(digits, 1<<shift)
	// The quotient fits 64 bits only if the product's high word is below the divisor.
	if err != nil || high >= divisor {
		return 0, errOverflow
	}
	size, remainder := bits.Div64(high, low, divisor)
	if remainder != 0 {
		return 0, errors.New("is not a whole number of bytes")
	}
	return size, nil
}

// parseWhole reads a decimal whole number, also as a spreadsheet formats one: 1,048,576 or 8.00.
func parseWhole(text string) (uint64, error) {
	if !isDigits(text) {
		if scientific().MatchString(text) {
			return 0, errors.New("is in scientific notation, so a spreadsheet may have rounded it")
		}
		text = zeroDecimals().ReplaceAllString(text, "")
		if groupedDigits().MatchString(text) {
			text = strings.Join(strings.FieldsFunc(text, isNotDigit), "")
		}
	}
	if !isDigits(text) {
		return 0, errNotWhole
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errOverflow
	}
	return number, nil
}

// parseCount reads a whole number that fits the C int in which NCCL passes it.
func parseCount(text string) (int, error) {
	count, err := parseWhole(text)
	if errors.Is(err, errOverflow) || count > math.MaxInt32 {
		err = errors.New("overflows 32 bits")
	}
	if err != nil {
		return 0, fmt.Errorf("%s %w", safetext.Quote(text), err)
	}
	return int(count), nil
}

func isDigits(text string) bool { return text != "" && !strings.ContainsFunc(text, isNotDigit) }
func isNotDigit(r rune) bool    { return r < '0' || r > '9' }

// FormatSize writes a size exactly, with the largest binary unit that divides it; the largest size is max.
func FormatSize(size uint64) string {
	if size == math.MaxUint64 {
		return "max"
	}
	unit := bits.TrailingZeros64(size) / unitBits
	if size == 0 || unit == 0 {
		return strconv.FormatUint(size, 10)
	}
	return strconv.FormatUint(size>>(unitBits*unit), 10) + unitLetters[unit-1:unit]
}

// FormatEdge writes a size beside a round one as 64K+1 or 64K-1.
func FormatEdge(size uint64) string {
	const exbibyte = 1 << 60
	switch {
	case (size-1)%exbibyte == 0 || (size+1)%exbibyte == 0:
		// As 1E+1, it would be taken for scientific notation.
	case size > 1024 && size%1024 == 1:
		return FormatSize(size-1) + "+1"
	case size+1 > 1024 && size%1024 == 1023:
		return FormatSize(size+1) + "-1"
	}
	return FormatSize(size)
}
