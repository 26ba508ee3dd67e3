package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

var verdicts = []string{"pass", "fail", "blocked", "error"}

// Tally adds up runs. The zero value is empty.
type Tally struct {
	Runs, Either, AllowedErrors int
	Verdicts                    map[string]int
	Offences                    map[Offence]int // runs with each

	results map[string]int          // by verdict and reason
	struck  map[Kind]map[string]int // by verdict
}

// Add counts a run under each kind of fault that really struck it.
func (t *Tally) Add(log Log, report Report, ruling Ruling) {
	if t.Runs++; t.Runs == 1 {
		t.Verdicts, t.Offences, t.results, t.struck = map[string]int{}, map[Offence]int{}, map[string]int{}, map[Kind]map[string]int{}
	}
	t.Verdicts[report.Verdict]++
	t.results[report.String()]++
	for _, kind := range Kinds() {
		if slices.ContainsFunc(log.Events, func(e Event) bool { return e.Cause == kind }) {
			if t.struck[kind] == nil {
				t.struck[kind] = map[string]int{}
			}
			t.struck[kind][report.Verdict]++
		}
	}
	for _, offence := range offences {
		t.Offences[offence] += one(ruling.Finds(offence))
	}
	t.Either += one(ruling.Either)
	t.AllowedErrors += one(ruling.AllowedError)
}

// Struck counts the runs that a kind of fault has struck.
func (t *Tally) Struck(kind Kind) (runs int) {
	for _, n := range t.struck[kind] {
		runs += n
	}
	return runs
}

var offences = []Offence{FalsePass, UndeservedReset, FalseFail, NeedlessStop, Leftover}

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}

func (t *Tally) String() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(name string, counts map[string]int) {
		fmt.Fprint(w, name)
		for _, verdict := range verdicts {
			fmt.Fprintf(w, "\t%d", counts[verdict])
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "fault\t%s\n", strings.Join(verdicts, "\t"))
	for _, kind := range Kinds() {
		row(string(kind), t.struck[kind])
	}
	row(fmt.Sprintf("all %d runs", t.Runs), t.Verdicts)
	fmt.Fprintln(w)
	for _, result := range slices.Sorted(maps.Keys(t.results)) {
		fmt.Fprintf(w, "%s\t%d\n", result, t.results[result])
	}
	fmt.Fprintf(w, "\nerrors after a kill, a Reset, a cancellation or a lost answer\t%d\n", t.AllowedErrors)
	fmt.Fprintf(w, "either verdict is right\t%d\n", t.Either)
	for _, offence := range offences {
		fmt.Fprintf(w, "%s\t%d\n", offence, t.Offences[offence])
	}
	_ = w.Flush() // A builder takes everything.
	return out.String()
}
