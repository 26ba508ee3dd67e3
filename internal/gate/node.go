package gate

import (
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
)

// NotFound is the finding for a node that the cluster lacks.
func NotFound(name string) api.Finding {
	return finding.New(api.NodeNotFound, "check the name and --context against: kubectl get nodes", "the cluster has no node %s", name)
}

func nodeIsFit(c *Case) []api.Finding {
	n, ok := c.target()
	if !ok {
		return []api.Finding{NotFound(c.Subject.Node)}
	}
	return slices.Concat(
		when(n.ControlPlane(), api.ProtectedNode, "choose a worker node", "%s is a control-plane node", n.Name),
		when(n.Name == c.OwnNode, api.ProtectedNode, "run the worker on another machine", "%s is the node that this worker runs on", n.Name),
		when(!n.Ready || n.BootID == "", api.NodeNotReady, "bring it back first: kubectl describe node "+n.Name, "%s is not Ready", n.Name),
		when(n.Unschedulable, api.NodeCordoned, "if it is fit for work: kubectl uncordon "+n.Name,
			"%s is cordoned, so it could not be seen to become schedulable", n.Name),
		when(n.Clique() == "", api.NoCliqueLabel, "check its fabric and feature discovery; if it is outside NVLink, say nvlink=false in the inventory",
			"%s has no label %s", n.Name, kube.CliqueLabel),
	)
}

// testCanPass lets each check of the test say what it needs beforehand.
func testCanPass(c *Case) []api.Finding {
	if _, ok := c.target(); ok {
		return c.Subject.Hopeless(c.Survey)
	}
	return nil
}

func driverOwnsDaemon(c *Case) []api.Finding {
	n, ok := c.target()
	if !ok || c.RebootOnly() {
		return nil
	}
	install, unclear := judge.ReadInstall(c.Survey, n)
	return slices.Concat(unclear,
		when(install.Mode == api.HostManagedMode, api.HostManaged, "", "the driver declares a host-managed IMEX daemon, which SDN20-02 does not cover"),
		when(install.Publisher == api.UnknownPublisher && n.Clique() != "", api.NoCliqueLabel,
			"run GPU feature discovery on the node, or set GPU_CLIQUE_LABEL_ENABLED=true in the DRA driver",
			"nothing on %s publishes its clique label, so no reboot could show it republished", n.Name),
	)
}

// nodeIsListed leaves a node that the cluster lacks to [nodeIsFit].
func nodeIsListed(c *Case) []api.Finding {
	_, exists := c.target()
	return slices.Concat(
		when(exists && !c.Listed, api.NotInInventory, "add a row with its name and its BMC's address", "%s is not in the inventory", c.Subject.Node),
		when(c.OutsideNVLink, api.NotNVLink, "", "the inventory says that %s is outside NVLink", c.Subject.Node),
	)
}

// rightsSuffice keeps a run from rebooting a node that it may not watch.
func rightsSuffice(c *Case) []api.Finding { return c.Forbidden }

func bmcIsReady(c *Case) []api.Finding { return c.BMC }
