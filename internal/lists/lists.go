// Package lists has what package slices lacks.
package lists

import (
	"cmp"
	"slices"
)

// Distinct returns the different items, in ascending order.
func Distinct[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Runs copies the items into runs. A new one begins wherever two neighbours are not alike.
func Runs[T any](items []T, areAlike func(before, item T) bool) (runs [][]T) {
	for i, item := range items {
		if i == 0 || !areAlike(items[i-1], item) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], item)
	}
	return runs
}
