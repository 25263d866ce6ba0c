// Package spelling compares names the way people type them.
package spelling

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// maxTypos is the most edits that still count as a misspelling of a long name.
const maxTypos = 3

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
	best := ""
	bestDistance := min(maxTypos, len(typed)/2) + 1
	for _, name := range known {
		// Text this much longer cannot be near, and comparing it could take long.
		if len(typed) > len(name)+bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, Fold(name))
		if distance < bestDistance {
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
