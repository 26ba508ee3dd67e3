package gate

import (
	"fmt"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/seq"
)

// Lock is a run's sole right to a clique. It lives in the cluster, so it
// excludes other runs, workers and state folders alike.
type Lock struct {
	Clique  string
	Holder  api.Holder
	Expires time.Time
}

// CheckCommand stands for the workflow in the holder of `rejoin check`, which has none.
const CheckCommand = "rejoin check"

// Expired reports whether the lock has lapsed, or never was.
func (l Lock) Expired(now time.Time) bool { return now.After(l.Expires) }

// Excludes is the finding of a run that the lock keeps out.
func (l Lock) Excludes() api.Finding {
	if l.Holder.Workflow == CheckCommand {
		return finding.New(api.CliqueLocked, "wait for it; if it was killed, run `rejoin clean` after "+phrase.Time(l.Expires),
			"`rejoin check --probe` holds the clique %s", l.Clique)
	}
	return finding.New(api.CliqueLocked, fmt.Sprintf("wait for it, take it up with `%s` if it stands still, or end it with `%s`; if it is dead, run `rejoin clean`",
		phrase.Command("resume", l.Holder.Workflow), phrase.Command("cancel", l.Holder.Workflow)),
		"the run %s holds the clique %s, until %s at the latest", l.Holder.Workflow, l.Clique, phrase.Time(l.Expires))
}

// cliqueIsOurs asks of a plan that the lock can be had, and of a reset that it is held.
func cliqueIsOurs(c *Case) []api.Finding {
	switch {
	case c.Lock.Holder == c.Holder:
		return nil
	case !c.Lock.Expired(c.At):
		return []api.Finding{c.Lock.Excludes()}
	}
	return when(c.Due != nil, api.CliqueLocked, "start a new run", "this run no longer holds the lock on the clique %s", c.Subject.Clique)
}

// Reboot is an entry in a node's reboot record. The record lives in the
// cluster because no workflow history can promise "at most once": a Reset
// runs an activity again. An entry is written before the request is sent, and
// a run that finds itself there never sends.
type Reboot struct {
	Node   string     `json:"node"`
	Clique string     `json:"clique"`
	Holder api.Holder `json:"holder"`
	BootID string     `json:"boot_id"` // from before the reboot
	At     time.Time  `json:"at"`
	Reset  api.Reset  `json:"reset"`
	// BlocksUntil is when the clique is free again even if the node is not back.
	BlocksUntil time.Time `json:"blocks_until"`
	// KeepUntil is when the run has no permission left to reboot with.
	KeepUntil time.Time `json:"keep_until"`
	// Tests is true unless the run is the reboot alone, and so owes the node an attempt.
	Tests bool `json:"tests,omitempty"`
	// Closed is set once the run has stopped watching and begun to clean up.
	Closed bool `json:"closed,omitempty"`
	// Against is what the run has seen that a Reset must not make it forget.
	Against judge.Testimony `json:"against,omitzero"`
}

// By goes by the token alone: a campaign reboots a node once, whichever rack
// it takes the node to be in.
func (r Reboot) By(holder api.Holder) bool { return r.Holder.Token == holder.Token }

// Over reports whether the node is back. Until it is seen under a new boot ID
// it counts as down, whatever else the API says of it.
func (r Reboot) Over(n kube.Node) bool { return n.Ready && n.BootID != "" && n.BootID != r.BootID }

// Excludes is the finding of a run that has to wait for this reboot.
func (r Reboot) Excludes() api.Finding {
	return finding.New(api.CliqueLocked, "wait until it is Ready under a new boot ID, or until "+phrase.Time(r.BlocksUntil),
		"the run %s asked at %s for a reboot of %s, which is not back yet", r.Holder.Workflow, phrase.Time(r.At), r.Node)
}

// AlreadyRebooted is the finding of a run that has lost track of its own reboot.
func AlreadyRebooted(node string, at time.Time) api.Finding {
	return finding.New(api.AlreadyRebooted, "start a new run",
		"this run asked for a reboot of %s at %s and has since been reset or cleaned up; it never asks twice", node, phrase.Time(at))
}

func (c *Case) owns(r Reboot) bool { return r.Node == c.Subject.Node && r.By(c.Holder) }

func rebootIsFirst(c *Case) []api.Finding {
	return seq.Map(seq.Filter(c.Reboots, c.owns), func(r Reboot) api.Finding { return AlreadyRebooted(r.Node, r.At) })
}

func noRebootIsUnderWay(c *Case) []api.Finding {
	return seq.Map(seq.Filter(c.Reboots, func(r Reboot) bool {
		return !c.owns(r) && !r.Over(c.Nodes[r.Node]) && c.At.Before(r.BlocksUntil)
	}), Reboot.Excludes)
}
