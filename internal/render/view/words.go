package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rejoin/rejoin/api"
)

// Join is [strings.Join] without the empty parts.
func Join[S ~string](separator S, parts ...S) (joined S) {
	for _, part := range parts {
		if joined != "" && part != "" {
			joined += separator
		}
		joined += part
	}
	return joined
}

// Prefixed is prefix and value, or nothing if there is no value.
func Prefixed(prefix, value string) string { return when(value != "", prefix+value) }

func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// Plural counts a noun: "1 tray", "2 trays".
func Plural(n int, noun string) string { return strconv.Itoa(n) + " " + noun + when(n != 1, "s") }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// Measured shows a stage's time to a tenth of a second: "8.2s", "3m01.2s".
func Measured(seconds float64) string {
	switch d := duration(seconds).Round(100 * time.Millisecond); {
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%04.1fs", d/time.Minute, (d % time.Minute).Seconds())
	default:
		return Rough(d)
	}
}

// Rough shows the two largest units of a time: "8s", "3m01s", "4h12m".
func Rough(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
}

// Limit shows a timeout as the configuration spells it, and none as nothing.
func Limit(seconds float64) string {
	return when(seconds > 0, api.Duration(duration(seconds).Round(time.Millisecond)).String())
}

// Instant shows a time in UTC, and one that has not come as nothing.
func Instant(t api.Time) string { return when(!t.IsZero(), t.UTC().Format("2006-01-02 15:04:05 UTC")) }

// Took is the time between two instants, or 0 if either is unknown.
func Took(from, to api.Time) time.Duration {
	if from.IsZero() || to.IsZero() {
		return 0
	}
	return max(to.Sub(from.Time), 0)
}

// Nodes keeps a list of names to about a line, by folding runs of numbers the
// way Slurm does: "gb200-r1-[01-18], gb200-r2-04 and 12 more".
func Nodes(names []string) string {
	const namesInFull, rangesShown = 6, 8
	if len(names) <= namesInFull {
		return strings.Join(names, ", ")
	}
	var ranges []string
	for len(names) > 0 && len(ranges) < rangesShown {
		stem := strings.TrimRight(names[0], "0123456789")
		digits, n := names[0][len(stem):], 1
		first, err := strconv.Atoi(digits)
		for err == nil && n < len(names) && names[n] == fmt.Sprintf("%s%0*d", stem, len(digits), first+n) {
			n++
		}
		if n > 1 {
			digits = "[" + digits + "-" + names[n-1][len(stem):] + "]"
		}
		ranges, names = append(ranges, stem+digits), names[n:]
	}
	return strings.Join(ranges, ", ") + when(len(names) > 0, fmt.Sprintf(" and %d more", len(names)))
}
