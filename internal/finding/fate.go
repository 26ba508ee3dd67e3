package finding

import (
	"cmp"
	"slices"

	"github.com/rejoin/rejoin/api"
)

// Fate says, of a run that has ended, whether its node was rebooted and whether it is back.
func Fate(r api.Report) string {
	node := cmp.Or(r.NodeID, "the node")
	switch {
	case r.Reason == api.AlreadyRebooted:
		return "whether " + node + " is back from that reboot was not watched"
	case r.RebootRequestedAt.IsZero() && mayHaveRebooted(r):
		return "whether " + node + " was rebooted is not known"
	case r.RebootRequestedAt.IsZero() && r.NodeID == "":
		return "no node was rebooted"
	case r.RebootRequestedAt.IsZero():
		return node + " was not rebooted by this run"
	case r.PostReboot.NodeRegistered:
		return node + " was rebooted and has come back"
	case r.BootIDChanged:
		return node + " was rebooted and is not back as a Ready, schedulable node"
	case r.Reason == api.Cancelled:
		return node + " has been asked to reboot and is not back yet"
	}
	return node + " has been asked to reboot and has not been seen back"
}

// mayHaveRebooted is true of a run that came as far as its reboot, had no
// receipt for it, and did not get to read the reboot record when it cleaned up.
func mayHaveRebooted(r api.Report) bool {
	reached := slices.ContainsFunc(r.Steps, func(s api.Step) bool { return s.Name == "reboot" && s.State != api.StepPending })
	return reached && r.Verdict == api.Error && len(r.Leftovers) > 0
}

// WithFate ends the message of a fail or an error with its [Fate]. The other verdicts say it themselves.
func WithFate(r api.Report) api.Report {
	if r.Verdict == api.Fail || r.Verdict == api.Error {
		r.Message += "; " + Fate(r)
	}
	return r
}
