package hostqual

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func (m mount) run(ctx context.Context, limit time.Duration, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd, err := m.command(ctx, program, args)
	if err != nil {
		return "", err
	}
	var stdout, stderr cappedBuffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	line := strings.Join(append([]string{program}, args...), " ")

	// A program stuck in the GPU driver survives a kill, so do not wait for it.
	done := make(chan error, 1)
	go func() { done <- cmd.Run() }()
	select {
	case <-ctx.Done():
	case err = <-done:
	}
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not finish: %w", line, ctx.Err())
	case cmd.SysProcAttr != nil && errors.Is(err, syscall.EPERM):
		return "", fmt.Errorf("%s cannot run under its root without CAP_SYS_CHROOT", line)
	case err != nil:
		said := cmp.Or(stderr.data.String(), stdout.data.String())
		return "", fmt.Errorf("%s failed: %w: %s", line, err, quote(strings.TrimSpace(said)))
	}
	return stdout.data.String(), nil
}

// command prepares a program so that it answers for the host and not for us.
// Under a mounted root a binary is chrooted, for the host's loader, libraries
// and devices, while a script runs in place. Both get the host's system bus.
func (m mount) command(ctx context.Context, program string, args []string) (*exec.Cmd, error) {
	if err := requireExecutable(m, program); err != nil {
		return nil, err
	}
	root, file, err := m.locate(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, file, args...)
	cmd.Args[0], cmd.Dir = program, "/"
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C"}
	if root == "/" {
		return cmd, nil
	}
	if err := m.requireNoOtherGPUs(); err != nil {
		return nil, err
	}
	bus := "/run/dbus/system_bus_socket"
	if isBinary(file) {
		cmd.Path, cmd.SysProcAttr = program, &syscall.SysProcAttr{Chroot: root}
	} else if _, bus, err = m.locate(bus); err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, "SYSTEMD_IGNORE_CHROOT=1", "SYSTEMCTL_FORCE_BUS=1",
		"DBUS_SYSTEM_BUS_ADDRESS=unix:path="+url.PathEscape(bus))
	return cmd, nil
}

// requireNoOtherGPUs refuses to run a program where our GPUs could answer in
// place of the host's: on a machine that has the driver and is not that host.
func (m mount) requireNoOtherGPUs() error {
	self := mounted(m.self)
	if _, err := self.stat("/proc/driver/nvidia"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	ours, ourErr := readText(self, bootIDPath)
	theirs, theirErr := readText(m, bootIDPath)
	if ourErr != nil || theirErr != nil || ours != theirs {
		return errors.New("not asked: the root does not have this machine's boot ID, and this machine's GPUs would answer in its place")
	}
	return nil
}

func requireExecutable(h host, name string) error {
	info, err := h.stat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return fmt.Errorf("%s is not an executable file", name)
	}
	return nil
}

func isBinary(file string) bool {
	f, err := elf.Open(file)
	if err != nil {
		return false
	}
	f.Close()
	return true
}

// cappedBuffer fails a program that will not stop writing.
type cappedBuffer struct{ data bytes.Buffer }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > 1<<20 {
		return 0, errors.New("more than 1 MiB of output")
	}
	return b.data.Write(p)
}
