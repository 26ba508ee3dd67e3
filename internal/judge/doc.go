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
//
// A list of checks can add to what its version demands, and never take from it.
// A run with no list is version 1. Where a list of notes is bounded, harmless
// ones never take the room of one that counts; if one that may count is
// dropped, its check is unproven.
//
// # Adding a check
//
// Most checks are conditions: the new boot has to meet them by a deadline, and
// to go on meeting them through the settling. hostQualified is a short one. It
// says when it is off, what it requires before the reboot, and when it holds.
//
//  1. Write such a file. Set since to one more than the last release's
//     version, so that runs in flight keep their list.
//  2. Add its line to the list in checks.go.
//  3. Give the lab a scenario that fails it. Take the line out once, and see
//     the scenario go red.
//
// The deadline, the settling, gaps, the diagnosis, the plan and every format
// follow from the list. A check on the whole run, such as unaided, sets follow
// and decide in place of holds. A check never asks anything itself: what
// package kube lacks is read in package cluster, and comes with the
// [Observation] or the [Closing].
package judge
