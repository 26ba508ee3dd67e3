package render

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// join is [strings.Join] without the empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(p string) bool { return p == "" }), separator)
}

// labelled is prefix and value, or nothing if there is no value.
func labelled(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// measured shows a stage's time to a tenth of a second: "8.2s", "3m01.2s".
func measured(seconds float64) string {
	d := duration(seconds).Round(100 * time.Millisecond)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%04.1fs", d/time.Minute, (d % time.Minute).Seconds())
	default:
		return rough(d)
	}
}

// rough shows the two largest units of a time: "8s", "3m01s", "4h12m".
func rough(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
}

// limit shows a timeout as the configuration spells it, and none as nothing.
func limit(seconds float64) string {
	if seconds <= 0 {
		return ""
	}
	return api.Duration(duration(seconds).Round(time.Millisecond)).String()
}

func instant(t api.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05 UTC")
}

// took is the time between two instants, or 0 if either is unknown.
func took(from, to api.Time) time.Duration {
	if from.IsZero() || to.IsZero() {
		return 0
	}
	return max(to.Sub(from.Time), 0)
}

const (
	namesInFull = 6 // a list of up to this many nodes is spelt out
	rangesShown = 8
)

// nodeList keeps a list of nodes to about a line, by folding runs of numbers
// the way Slurm does: "gb200-r1-[01-18], gb200-r2-04 and 12 more".
func nodeList(nodes []string) string {
	if len(nodes) <= namesInFull {
		return strings.Join(nodes, ", ")
	}
	var ranges []string
	for len(nodes) > 0 && len(ranges) < rangesShown {
		n := 1
		for n < len(nodes) && nodes[n] == successor(nodes[n-1]) {
			n++
		}
		ranges = append(ranges, nodeRange(nodes[0], nodes[n-1]))
		nodes = nodes[n:]
	}
	if len(nodes) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(ranges, ", "), len(nodes))
	}
	return strings.Join(ranges, ", ")
}

func splitNumber(name string) (stem, digits string) {
	stem = strings.TrimRight(name, "0123456789")
	return stem, name[len(stem):]
}

// successor is the name with the next number, or "" if name ends in none.
func successor(name string) string {
	stem, digits := splitNumber(name)
	n, err := strconv.Atoi(digits)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s%0*d", stem, len(digits), n+1)
}

func nodeRange(first, last string) string {
	if first == last {
		return first
	}
	stem, from := splitNumber(first)
	_, to := splitNumber(last)
	return fmt.Sprintf("%s[%s-%s]", stem, from, to)
}

var namePattern = regexp.MustCompile(`[a-z0-9]([-a-z0-9.]*[a-z0-9])?`)

// withoutNode puts NODE where text names node, so that the same complaint
// about two nodes reads the same. It leaves gpu-10 alone when asked for gpu-1.
func withoutNode(text, node string) string {
	return namePattern.ReplaceAllStringFunc(text, func(name string) string {
		if name == node {
			return "NODE"
		}
		return name
	})
}

// group is the items that share a key.
type group[K comparable, T any] struct {
	key   K
	items []T
}

// groupBy keeps groups and items in the order of their first appearance.
func groupBy[K comparable, T any](items []T, key func(T) K) []group[K, T] {
	var groups []group[K, T]
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, group[K, T]{key: k})
		}
		groups[i].items = append(groups[i].items, item)
	}
	return groups
}

func each[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
