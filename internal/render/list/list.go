// Package list has what package slices lacks, in an order that never varies.
package list

// Map converts each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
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

// First is the first item, or the zero value if there is none.
func First[T any](items []T) (first T) {
	if len(items) > 0 {
		return items[0]
	}
	return first
}
