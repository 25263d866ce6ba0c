// Package spelling compares names the way people type them.
package spelling

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// quotedRunes bounds how much of a user's text a message repeats.
const quotedRunes = 40

// Fold drops letter case and word separators, so that NVLSTree equals nvls_tree.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Closest returns the known name that typed most likely meant, if one is near.
func Closest(typed string, known []string) (string, bool) {
	typed = Fold(typed)
	best, bestDistance := "", min(3, len(typed)/2)+1
	for _, name := range known {
		if len(typed) > len(name)+bestDistance {
			continue
		}
		if distance := levenshtein.ComputeDistance(typed, Fold(name)); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best, best != ""
}

// Hint suggests the closest known name, or lists them all.
func Hint(typed string, known []string) string {
	if name, ok := Closest(typed, known); ok {
		return fmt.Sprintf("did you mean %s?", name)
	}
	return "expected one of " + strings.Join(known, ", ")
}

// Quote makes a user's text safe and short enough for a one-line message.
func Quote(text string) string {
	quoted := fmt.Sprintf("%.*q", quotedRunes, text)
	if len([]rune(text[:min(len(text), 8*quotedRunes)])) > quotedRunes {
		quoted += "..."
	}
	return quoted
}

// Printable replaces control characters, so that foreign text cannot start a line or drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// Count writes a number with its noun: 1 rule, 2 rules, 2 launches.
func Count[N int | uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
