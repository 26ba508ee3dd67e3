// Package judge decides whether a node may be rebooted, and whether it then
// passed SDN20-02.
//
// [Assess] and [Idle] read a [Survey] and return all that blocks a run.
// [Capture] opens a [Ledger] on a healthy [Snapshot]; [Ledger.Observe] folds
// each later one into it, and [Ledger.Conclude] gives the verdict. The package
// reads no clock, file or network, so the same observations always get the
// same verdict.
//
// The cluster API shows the old boot's "Ready" straight through a reboot, so
// one rule runs through everything here: a stage passes only on something
// that the new boot produced. A stage nobody observed has not passed.
package judge
