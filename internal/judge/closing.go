package judge

import (
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/maintenance"
)

// Closing is what is too wide to watch, and is read once, when a run is decided.
type Closing struct {
	// Nodes are all of the cluster's. They matter only if the reboot is not confirmed.
	Nodes   []kube.Node
	Repairs []maintenance.Repair
}

// Close folds the closing reading into the ledger.
func (l Ledger) Close(c Closing) Ledger {
	l.followTwins(c.Nodes)
	if l.Baseline.seesAll() {
		l.followRepairs(c.Repairs)
	}
	return l
}
