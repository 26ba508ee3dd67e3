// Package campaign is the policy for many trays: which are tested, who goes
// next, when a rack stops, when all halts, what a retry means, and what it all
// adds up to.
//
// It reads no clock, file or network. The workflows ask it, and do what it
// says. A tray that was not tested never counts as passed, and every selected
// node is counted exactly once.
package campaign
