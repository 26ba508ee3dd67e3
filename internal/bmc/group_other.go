//go:build !linux

package bmc

import "syscall"

// dieWithParent is left to the watchdog, where the kernel cannot do it.
func dieWithParent(*syscall.SysProcAttr) {}
