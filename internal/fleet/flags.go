package fleet

import (
	"fmt"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/seq"
)

// Flag is something to know of a node that does not change its state.
type Flag struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// A recovery is slower if it takes half as long again as the median of the
// earlier ones, and the difference is more than noise.
const slowFactor, slowSeconds = 1.5, 5

func (h History) flags(m Machine) (all []Flag) {
	decided := seq.Filter(h.on(m), Attempt.decides)
	passes := seq.Filter(decided, func(a Attempt) bool { return a.Verdict == api.Pass })
	if m.Exists && !m.Ready {
		all = append(all, Flag{"not_ready", "it is not Ready"})
	}
	if flaky(decided) {
		all = append(all, Flag{"flaky", fmt.Sprintf("it failed %d of its last %d tests", len(decided)-len(passes), len(decided))})
	}
	if len(passes) > 1 {
		earlier := slices.Sorted(slices.Values(seq.Map(passes[1:], func(a Attempt) float64 { return a.ElapsedSeconds })))
		if took, median := passes[0].ElapsedSeconds, earlier[len(earlier)/2]; took > max(slowFactor*median, median+slowSeconds) {
			all = append(all, Flag{"slower", fmt.Sprintf("its last recovery took %.0f s, and it used to take %.0f s", took, median)})
		}
	}
	return all
}

// flaky is true of a node that has failed and then passed with nothing changed,
// or whose verdict has turned twice.
func flaky(decided []Attempt) bool {
	turns := 0
	for i := 1; i < len(decided); i++ {
		earlier, later := decided[i], decided[i-1]
		if earlier.Verdict == later.Verdict {
			continue
		}
		if turns++; turns > 1 || later.Verdict == api.Pass && len(earlier.Changes(later)) == 0 {
			return true
		}
	}
	return false
}
