package gate

import (
	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/phrase"
)

// These guards compare a reading with what a run has been through, so a plan
// has nothing to fear from them.

func permissionStands(c *Case) []api.Finding {
	return when(c.Due != nil && !c.At.Before(c.Until), api.Expired, "start a new run",
		"the permission to reboot %s expired at %s", c.Subject.Node, phrase.Time(c.Until))
}

func windowIsInPlace(c *Case) []api.Finding {
	if c.Due == nil {
		return nil
	}
	return when(len(c.Due.Unmarked) > 0, api.Expired, "start a new run", "this run's maintenance window no longer covers %s", phrase.List(c.Due.Unmarked))
}

// membersAreAlive does not take Ready for life: a dead node reads so for most of a minute.
func membersAreAlive(c *Case) []api.Finding {
	if c.Due == nil || len(c.Due.Silent) == 0 {
		return nil
	}
	return finding.One(api.NodeNotReady, "see whether it has power: kubectl get lease -n kube-node-lease "+c.Due.Silent[0],
		"no heartbeat comes from %s", phrase.List(c.Due.Silent))
}

func nodeIsUnchanged(c *Case) []api.Finding {
	switch n, ok := c.target(); {
	case c.Due == nil || !ok:
		return nil
	case n.BootID != c.Due.BootID:
		return finding.One(api.NodeNotReady, "find out what rebooted it, then start a new run",
			"%s has booted unasked since the run began: boot ID %s became %s", n.Name, phrase.Short(c.Due.BootID), phrase.Short(n.BootID))
	default:
		return when(n.Clique() != "" && n.Clique() != c.Subject.Clique, api.CliqueLocked, "start a new run",
			"%s has moved to the clique %s, which this run has not locked", n.Name, n.Clique())
	}
}

// domainIsWhole keeps a domain that has broken since the baseline from being
// blamed on the reboot.
func domainIsWhole(c *Case) []api.Finding {
	switch {
	case c.Due == nil || c.RebootOnly():
		return nil
	case len(c.Due.Booted) > 0:
		return finding.One(api.NodeNotReady, "find out what rebooted it", "%s", c.Due.Booted[0])
	case !c.Due.Domain.Holds:
		return []api.Finding{c.Due.Domain.Blocks("the domain is no longer ready")}
	}
	return nil
}

func runIsWanted(c *Case) []api.Finding {
	return when(c.Due != nil && c.Due.Cancelled, api.Cancelled, "", "the run was cancelled before its reboot")
}
