package view

import (
	"slices"

	"github.com/rejoin/rejoin/api"
)

// Remains is what a run or a campaign leaves in the cluster.
type Remains struct {
	Trouble []string // what needs a person
	Fix     string
	Calm    string // said only when it is known that there is no trouble
}

// Remains says how the run left the cluster.
func (r Run) Remains() Remains {
	down, calm := "", "No probe, lock or mark; only the record of this reboot."
	if r.Reached() && !r.Running() && !r.Stages.NodeRegistered.Passed && !r.RebootRequestedAt.IsZero() {
		down = r.NodeID + " was not seen Ready and schedulable under a new boot ID"
	}
	if r.RebootRequestedAt.IsZero() {
		calm = "No probe, lock or mark."
	}
	return remainsOf(down, r.Leftovers, r.Warnings, !r.Running() && stepState(r.Report, "clean_up") == Passed, calm)
}

// Remains says how the campaign left the cluster.
func (c Campaign) Remains() Remains {
	down := Prefixed(Plural(len(c.NodesDown), "node")+" down: ", Join(", ", c.NodesDown...))
	return remainsOf(down, c.Leftovers, c.Warnings, !c.Running && len(c.Racks) > 0, "No rebooted node is down, and no probe, lock or mark remains.")
}

func remainsOf(down string, leftovers []string, warnings []api.Warning, cleanedUp bool, calm string) (left Remains) {
	if down != "" {
		left.Trouble = []string{down}
	}
	left.Trouble = append(left.Trouble, leftovers...)
	if len(leftovers) > 0 {
		left.Fix = "`rejoin clean` removes what the run could not"
	}
	if cleanedUp && len(left.Trouble) == 0 && !warns(warnings, api.WarnCleanUpFailed) {
		left.Calm = calm
	}
	return left
}

func warns(warnings []api.Warning, code api.WarningCode) bool {
	return slices.ContainsFunc(warnings, func(w api.Warning) bool { return w.Code == code })
}
