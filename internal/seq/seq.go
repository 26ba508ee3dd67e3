// Package seq has the few functions on slices that package slices lacks. None
// changes its argument.
package seq

import "slices"

// First returns the first item that matches.
func First[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

// Filter returns the items to keep.
func Filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map converts each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	all := make([]U, len(items))
	for i, item := range items {
		all[i] = convert(item)
	}
	return all
}

// AppendNew appends what is not there yet.
func AppendNew[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(slices.Clip(items), item)
		}
	}
	return items
}

// Set is for looking items up in a list as long as a fleet.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Group gathers the items that share a key, in the order of first appearance.
func Group[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// Distinct lists once each value that is not empty.
func Distinct[T any](items []T, value func(T) string) (values []string) {
	for _, alike := range Group(items, value) {
		if v := value(alike[0]); v != "" {
			values = append(values, v)
		}
	}
	return values
}

// Head is the first item, or the zero value if there is none.
func Head[T any](items []T) (first T) {
	if len(items) > 0 {
		return items[0]
	}
	return first
}
