//go:build !unix

package bmc

import "os/exec"

// startGroup starts cmd. Without process groups, cancelling kills only cmd.
func startGroup(cmd *exec.Cmd) (release func(), err error) { return func() {}, cmd.Start() }
