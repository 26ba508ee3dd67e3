package hostqual

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// host is all the access that the verifier has. Names are absolute paths as
// the host sees them, and links are followed.
type host interface {
	// read returns a regular file of at most limit bytes.
	read(name string, limit int64) ([]byte, error)
	// stat describes the file that name leads to, under that file's own name.
	stat(name string) (fs.FileInfo, error)
	list(dir string) ([]fs.DirEntry, error)
	// run returns the standard output of one of the host's programs.
	run(ctx context.Context, program string, args ...string) (string, error)
}

// mount is a host whose root is a directory here. No link leads out of it.
type mount struct {
	dir string
	// self is the machine that we run on, whose kernel answers any program.
	self string
}

func mounted(dir string) mount { return mount{dir: cmp.Or(dir, "/"), self: "/"} }

// locate returns our paths of the root and of a file in it.
func (m mount) locate(name string) (root, file string, err error) {
	if root, err = filepath.Abs(m.dir); err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot find the root: %w", err)
	}
	file, err = securejoin.SecureJoin(root, name)
	return root, file, unreadable(name, err)
}

// unreadable words an error with the host's name for a file, not ours.
func unreadable(name string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", quote(name), err)
}

func (m mount) stat(name string) (fs.FileInfo, error) {
	_, file, err := m.locate(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(file)
	return info, unreadable(name, err)
}

func (m mount) list(dir string) ([]fs.DirEntry, error) {
	_, file, err := m.locate(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(file)
	return entries, unreadable(dir, err)
}

func (m mount) read(name string, limit int64) ([]byte, error) {
	_, file, err := m.locate(name)
	if err != nil {
		return nil, err
	}
	// Opening a pipe would block, and opening a device may act on it.
	if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", quote(name))
	}
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, unreadable(name, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d KiB", quote(name), limit>>10)
	}
	return data, unreadable(name, err)
}

func (m mount) run(ctx context.Context, program string, args ...string) (string, error) {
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
	ours, theirs := readText(self, bootIDPath), readText(m, bootIDPath)
	if ours.err != nil || theirs.err != nil || ours.value != theirs.value {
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
