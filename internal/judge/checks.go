package judge

import (
	"fmt"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

// checks is SDN20-02, in the order in which a report shows it and a failure is named.
func checks() []check {
	return []check{
		rebootConfirmed(),
		nodeRegistered(),
		cliqueLabelRepublished(),
		daemonRescheduled(),
		domainReady(),
		sameMachine(),
		peersConnected(),
		driverMatchesPeers(),
		hostQualified(),
		settled(),
		nodeAlive(),
		unaided(),
		singleReboot(),
	}
}

// A check is one thing that a pass has to prove.
type check struct {
	name api.Stage // five of them are the stages
	// since is the first version of the test that has it.
	since int
	// reason is that of a run that it fails, unless a finding has a better one.
	reason api.Reason

	// off says why a run is not asked for this proof, if it is not. It may be nil.
	off func(Subject) string
	// requires lists what would make the reboot pointless. It may be nil.
	requires func(Subject, kube.Survey) []api.Finding

	// leases names the nodes whose Leases it wants to see renewed, and after when. It may be nil.
	leases func(l Ledger, now time.Time) (nodes []string, after time.Time)

	// holds makes the check a condition. The new boot has to meet it by a
	// deadline, and to go on meeting it through the settling. The ledger does
	// the timing, so a condition needs none of the fields below.
	holds func(scene) Finding

	// settles makes it a condition that does its own timing, in follow.
	settles bool
	// follow notes in the ledger what an observation shows. It may be nil.
	follow func(*Ledger, scene, Observation)
	// absorb adds the notes of another ledger of the run. It may be nil.
	absorb func(l *Ledger, other Ledger)
	// notes changes with each note that the cluster may never show again. It may be nil.
	notes func(Ledger) string
	// pending reports whether the verdict has to wait for it. It may be nil.
	pending func(Ledger) bool
	// decide reads the result from the ledger, given what became of the reboot request.
	decide func(Ledger, api.Reset) result
	// voids is true if its failure makes the other results beside the point.
	voids bool
}

// A result is a check's outcome so far. The zero value proves nothing.
type result struct {
	status   api.CheckStatus
	evidence string
	// reason and message are the run's if this result decides it. Both have defaults.
	reason  api.Reason
	message string
	// excused is true of one that is unproven, and that the site can do without.
	excused bool
	// elapsed and timeout are in seconds, for one that is timed and is no stage.
	elapsed, timeout float64
}

const notReached = "not reached"

func proved(format string, args ...any) result {
	return result{status: api.CheckPass, evidence: fmt.Sprintf(format, args...)}
}

func broken(format string, args ...any) result {
	return result{status: api.CheckFail, evidence: fmt.Sprintf(format, args...)}
}

func unproven(format string, args ...any) result {
	return result{status: api.CheckUnproven, evidence: fmt.Sprintf(format, args...)}
}

func (c check) whyOff(s Subject) string {
	if c.off == nil {
		return ""
	}
	return c.off(s)
}
