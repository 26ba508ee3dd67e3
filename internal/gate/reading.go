package gate

import (
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// Reading is one look at all that the guards depend on. What has to be asked
// of a BMC, of Temporal or of the clock is asked outside, and handed in here.
type Reading struct {
	kube.Survey
	At          time.Time
	OwnNode     string // where the worker runs
	Remediators maintenance.Remediators
	// GPUResources are the site's further resources that mean GPU work.
	GPUResources []string
	// Covered has, for each node, the live holders of a window over it.
	Covered map[string][]api.Holder

	// Listed and OutsideNVLink are what the inventory says of the target.
	Listed, OutsideNVLink bool
	// Lock is the clique's, unless its holder is known to be dead.
	Lock    Lock
	Reboots []Reboot // the clique's
	// Forbidden names the rights that rejoin lacks, and BMC why it cannot reset the target.
	Forbidden, BMC []api.Finding
	// ProbeRefusal is the cluster's answer to a dry run of the probe.
	ProbeRefusal []api.Finding

	// Due is nil in a plan. It is set in the last look before the request.
	Due *Due
}

// Due is what a run knows once its reset is the next step.
type Due struct {
	BootID    string // the only boot that it may end
	Cancelled bool
	// Unmarked are the members that its window no longer covers.
	Unmarked []string
	// Silent are those that have missed a heartbeat.
	Silent []string
	// Domain is how the workload's domain stands, and Booted tells of the
	// members that have booted since the baseline. The reboot alone has neither.
	Domain judge.Finding
	Booted []string
}

func (c *Case) target() (kube.Node, bool) {
	n, ok := c.Nodes[c.Subject.Node]
	return n, ok
}
