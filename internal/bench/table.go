package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// A figure without a target explains the one above it.
type figure struct {
	name, measured, target string
	met                    bool
}

type table []figure

func (t *table) judge(name, measured, target string, met bool) {
	*t = append(*t, figure{name, measured, target, met})
}

func (t *table) note(name, format string, args ...any) {
	*t = append(*t, figure{name: "  " + name, measured: fmt.Sprintf(format, args...)})
}

func (f figure) missed() bool { return f.target != "" && !f.met }

func (t table) met() bool { return !slices.ContainsFunc(t, figure.missed) }

func (t table) print(w io.Writer, title string) {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(columns, "FIGURE (%s)\tMEASURED\tTARGET\tMET\n", title)
	for _, f := range t {
		met := ""
		if f.missed() {
			met = "NO"
		} else if f.met {
			met = "yes"
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", f.name, f.measured, f.target, met)
	}
	fmt.Fprintln(columns)
	_ = columns.Flush()
}

// A sample has at least one value.
type sample []time.Duration

func (s sample) sum() (total time.Duration) {
	for _, d := range s {
		total += d
	}
	return total
}

func (s sample) mean() time.Duration { return s.sum() / time.Duration(len(s)) }

// percentile is by nearest rank, so below 100 values p99 is the maximum.
func (s sample) percentile(p float64) time.Duration {
	rank := int(math.Ceil(p * float64(len(s)) / 100))
	return slices.Sorted(slices.Values(s))[rank-1]
}

func (s sample) String() string {
	return fmt.Sprintf("mean %s, p99 %s, max %s", millis(s.mean()), millis(s.percentile(99)), millis(slices.Max(s)))
}

func millis(d time.Duration) string  { return fmt.Sprintf("%.1f ms", d.Seconds()*1e3) }
func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
func megabytes(bytes int64) string   { return fmt.Sprintf("%.0f MB", float64(bytes)/1e6) }
func times(ratio float64) string     { return fmt.Sprintf("%.3f times", ratio) }

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }
