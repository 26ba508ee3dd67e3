//go:build !linux

package child

import "os/exec"

func dieWithParent(*exec.Cmd) {}

// Detach does nothing here: with no parent-death signal, Ctrl-C must reach the child.
func Detach(*exec.Cmd) {}
