package hostqual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	run(ctx context.Context, limit time.Duration, program string, args ...string) (string, error)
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

// readText reads a small text file, without its final newline.
func readText(h host, name string) (string, error) {
	data, err := h.read(name, 64<<10)
	return strings.TrimSuffix(string(data), "\n"), err
}
