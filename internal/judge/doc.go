// Package judge is the test: it decides whether a rebooted node passed SDN20-02.
//
// The test is a list of checks, each in a file of its own, and a run passes
// only on positive evidence for every one. [Capture] opens a [Ledger] on a
// healthy snapshot, [Ledger.Observe] folds each later one into it, and
// [Ledger.Conclude] gives the verdict. The package reads no clock, file or
// network, so the same observations always get the same verdict.
//
// The cluster API shows the old boot's "Ready" straight through a reboot, so
// one rule runs through everything here: only what the new boot produced
// counts. What nobody observed has not passed.
package judge
