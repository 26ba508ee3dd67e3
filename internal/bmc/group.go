package bmc

import (
	"os/exec"
	"syscall"
)

// watchdog kills its process group when its input ends with no line, which is
// what it sees if we die. Nothing of the command passes through this shell.
const watchdog = "read -r _ || kill -s KILL 0"

// startGroup starts cmd in a process group that is killed when cmd is
// cancelled, or when this process dies before it calls release: a command
// left running could reboot a node that nobody is watching any more.
func startGroup(cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error {
		group := cmd.SysProcAttr.Pgid
		if group == 0 {
			group = cmd.Process.Pid
		}
		return syscall.Kill(-group, syscall.SIGKILL)
	}
	cmd.SysProcAttr.Pgid, release = startWatchdog()
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// startWatchdog returns the group that it leads, or 0 in an image that has no
// shell. There the end of the container ends the group.
func startWatchdog() (group int, stop func()) {
	cmd := exec.Command("/bin/sh", "-c", watchdog)
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return 0, func() {}
	}
	return cmd.Process.Pid, func() {
		_, _ = stdin.Write([]byte("\n")) // fails only if the group was killed
		_ = cmd.Wait()
	}
}
