// Package plural writes counts and lists in English.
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

// FirstFew joins the first items, and counts the rest: a, b and 7 more.
func FirstFew[T any](items []T, shown int, separator string) string {
	var names []string
	for _, item := range items[:min(len(items), shown)] {
		names = append(names, fmt.Sprint(item))
	}
	text := strings.Join(names, separator)
	if len(items) > shown {
		text += fmt.Sprintf(" and %d more", len(items)-shown)
	}
	return text
}
