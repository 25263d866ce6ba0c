// Package plural writes counts in English.
package plural

import (
	"fmt"
	"strings"
)

// Count writes a number with its noun: 1 rule, 2 rules, 2 launches.
func Count[N int | uint64](n N, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "s"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
