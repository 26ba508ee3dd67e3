// Package gate decides whether a node may be reset.
//
// It has one list of guards, each a pure function of one [Reading]. `rejoin
// check`, a run's plan and the last look before the request all ask that list,
// so they cannot disagree.
package gate

import (
	"fmt"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
)

// guards is all that can stop a reset, in the order in which objections are named.
var guards = []struct {
	objects func(*Case) []api.Finding
	kind    Kind
}{
	{permissionStands, Lasting},
	{nodeIsFit, Lasting},
	{testCanPass, Lasting},
	{driverOwnsDaemon, Lasting},
	{membersAreFit, Lasting},
	{workloadIsPinned, Lasting},
	{nodeIsListed, Lasting},
	{rebootIsFirst, Lasting},
	{cliqueIsOurs, CliqueWaits},
	{noRebootIsUnderWay, CliqueWaits},
	{nobodyWorksInClique, CliqueWaits},
	{noRepairIsUnderWay, CliqueWaits},
	{rightsSuffice, Lasting},
	{breakerIsClosed, Lasting},
	{noRemediatorHasNode, Lasting},
	{windowIsInPlace, Lasting},
	{membersAreIdle, CliqueWaits},
	{budgetsHaveRoom, NodeWaits},
	{bmcIsReady, Lasting},
	{membersAreAlive, Lasting},
	{nodeIsUnchanged, Lasting},
	{driverIsHealthy, Lasting},
	{driverHasStarted, CliqueWaits},
	{probeIsAdmitted, Lasting},
	{domainIsWhole, Lasting},
	{runIsWanted, Lasting},
}

// Kind is a set of guards, by what a campaign does when one objects.
type Kind uint

// The kinds of guard.
const (
	Lasting     Kind = 1 << iota // waiting would not help
	CliqueWaits                  // the whole clique waits; such a guard needs no target
	NodeWaits                    // the target waits, and its peers go first

	All = Lasting | CliqueWaits | NodeWaits
)

// Case is a reset that is proposed, and the reading that it is judged on.
type Case struct {
	Spec
	Reading
}

// Objections lists what some guards have against the reset. A reset needs
// [All] of them to have nothing.
func (c *Case) Objections(kinds Kind) (all []api.Finding) {
	for _, guard := range guards {
		if guard.kind&kinds != 0 {
			all = append(all, guard.objects(c)...)
		}
	}
	return finding.Relevant(all)
}

// Warnings lists what a plan should say although no guard objects to it.
func (c *Case) Warnings() (all []api.Warning) {
	if c.Subject.Driver.Indirect {
		all = append(all, api.Warning{Code: api.WarnIndirectEvidence, Message: "GPU feature discovery runs without its timestamp, " +
			"so republication can only be inferred; for direct proof remove GFD_NO_TIMESTAMP or --no-timestamp"})
	}
	all = append(all, c.oldDriver()...)
	all = append(all, c.Subject.LinkWarnings()...)
	_, held := c.Remediators.Held(c.Pick(c.Subject.Members), c.Subject.Node)
	if all = append(all, held...); !c.Exemption.Harness {
		return all
	}
	for _, d := range c.tenancy().harness {
		all = append(all, api.Warning{Code: api.WarnHarnessProbe, Message: fmt.Sprintf("%s is excused as the probe of NVIDIA's validation harness", d)})
	}
	return all
}

// when is a guard's answer if it has one objection to make.
func when(wrong bool, reason api.Reason, fix, format string, args ...any) []api.Finding {
	if !wrong {
		return nil
	}
	return finding.One(reason, fix, format, args...)
}
