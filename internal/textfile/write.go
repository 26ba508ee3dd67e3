package textfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Create writes a file that is not there yet, or fails with [fs.ErrExist].
func Create(path, text string, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		if err = fill(f, text); err != nil {
			_ = os.Remove(path) // A part would pass for the whole.
		}
	}
	return withoutPath(err)
}

// Replace writes a file all at once, through any link to it. It keeps the
// file's mode; a new one is for all to read.
func Replace(path, text string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode(); !mode.IsRegular() {
			return errors.New("is not a plain file")
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return withoutPath(err)
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(draft.Chmod(mode), fill(draft, text)); err != nil {
		return withoutPath(err)
	}
	return os.Rename(draft.Name(), path)
}

func fill(f *os.File, text string) error {
	_, err := f.WriteString(text)
	return cmp.Or(err, f.Sync(), f.Close())
}
