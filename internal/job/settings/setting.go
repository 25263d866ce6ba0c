// Package settings declares every environment variable of ours, and reads them by type.
package settings

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gotuner/internal/text/safetext"
)

// Prefix starts our keys. Launchers commonly forward NCCL_*.
const Prefix = "NCCL_GOTUNER_"

// The spellings that NCCL's own registry prints.
const (
	trueText  = "TRUE"
	falseText = "FALSE"
)

// A Type is a setting's type, named as the C getters are.
type Type string

// The types.
const (
	Bool   Type = "Bool"
	String Type = "Str"
	Int8   Type = "I8"
	Int16  Type = "I16"
	Int32  Type = "I32"
	Int64  Type = "I64"
	Uint8  Type = "U8"
	Uint16 Type = "U16"
	Uint32 Type = "U32"
	Uint64 Type = "U64"
)

// A Setting is one environment variable.
type Setting struct {
	Key         string
	Type        Type
	Default     string
	Description string
	Private     bool // listed only on request, and free to change between releases
	Cached      bool // read once per process

	canonical func(string) (string, error) // restricts a String
}

var declared []*Setting

func declare(s Setting) *Setting {
	declared = append(declared, &s)
	return &s
}

// All returns the settings in the order of their declaration.
func All() []*Setting { return declared }

// A Value is what a setting holds in this process.
type Value struct {
	*Setting
	Text    string // in canonical spelling
	Set     bool   // the variable exists, though it may be empty or invalid
	Used    bool   // Text came from the variable, not from the default
	Problem string // why the variable was not used
}

// Bool returns a Bool setting's value.
func (v Value) Bool() bool { return v.Text == trueText }

// Uint returns an integer setting's value, in two's complement if it is negative.
func (v Value) Uint() uint64 {
	digits, negative := strings.CutPrefix(v.Text, "-")
	magnitude, _ := strconv.ParseUint(digits, 10, 64) // Text is canonical
	if negative {
		return -magnitude
	}
	return magnitude
}

// Raw returns the value as C stores it. Both architectures that NCCL runs on are little-endian.
func (v Value) Raw() []byte {
	switch {
	case v.Type == String:
		return append([]byte(v.Text), 0)
	case v.Type == Bool && v.Bool():
		return []byte{1}
	case v.Type == Bool:
		return []byte{0}
	}
	widest := binary.LittleEndian.AppendUint64(nil, v.Uint())
	return widest[:v.Type.bits()/8]
}

// String describes the value on one line.
func (v Value) String() string {
	return fmt.Sprintf("%s=%s (%s, default %q)", v.Key, safetext.Printable(v.Text), v.Type, v.Default)
}

// An integer type's name is I or U, followed by its width in bits.
func (t Type) isSigned() bool { return t[0] == 'I' }

func (t Type) bits() int {
	bits, _ := strconv.Atoi(string(t[1:])) // only integer types are asked
	return bits
}

// parse returns the canonical spelling of a variable's text.
func (s *Setting) parse(text string) (string, error) {
	trimmed := strings.TrimSpace(text)
	switch {
	case s.canonical != nil:
		return s.canonical(trimmed)
	case s.Type == String:
		return text, nil
	case s.Type == Bool:
		return parseBool(trimmed)
	case s.Type.isSigned():
		return parseSigned(text, s.Type.bits())
	}
	return parseUnsigned(text, s.Type.bits())
}

func parseSigned(text string, bits int) (string, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, bits)
	if err != nil {
		largest := int64(math.MaxInt64) >> (64 - bits)
		return "", fmt.Errorf("%s is not a whole number from %d to %d", safetext.Quote(text), -largest-1, largest)
	}
	return strconv.FormatInt(number, 10), nil
}

func parseUnsigned(text string, bits int) (string, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, bits)
	if err != nil {
		largest := uint64(math.MaxUint64) >> (64 - bits)
		return "", fmt.Errorf("%s is not a whole number from 0 to %d", safetext.Quote(text), largest)
	}
	return strconv.FormatUint(number, 10), nil
}

func parseBool(text string) (string, error) {
	switch strings.ToLower(text) {
	case "1", "t", "true", "y", "yes", "on":
		return trueText, nil
	case "0", "f", "false", "n", "no", "off":
		return falseText, nil
	}
	return "", fmt.Errorf("%s is not a switch; write 1 or 0", safetext.Quote(text))
}
