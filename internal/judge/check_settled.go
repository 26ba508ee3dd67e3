package judge

import (
	"github.com/rejoin/rejoin/api"
)

// settled keeps a node that recovers only to fall over again from passing.
func settled() check {
	return check{name: "settled", since: 1, decide: func(l Ledger, _ api.Reset) result {
		_, settled := l.settledBy(l.SeenAt)
		switch _, all := l.HoldingSince(); {
		case !all:
			return unproven(notReached)
		case !settled:
			return unproven("the stages have yet to hold together for %s", l.Baseline.Timeouts.Settle)
		}
		return proved("the stages held together for %s", l.Baseline.Timeouts.Settle)
	}}
}
