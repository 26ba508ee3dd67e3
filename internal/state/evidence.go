package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const evidenceDir = "evidence"

// evidenceKept is how many runs keep their evidence.
const evidenceKept = 500

// Evidence is the folder of what was kept of one run. It exists once something is saved in it.
type Evidence struct{ path string }

// Evidence takes any string for a name.
func (d *Dir) Evidence(name string) Evidence { return Evidence{d.join(evidenceDir, fileName(name))} }

// Save stores a file, all or nothing. Its name may be any string.
func (e Evidence) Save(name string, data []byte) error {
	if err := os.MkdirAll(e.path, 0o700); err != nil {
		return err
	}
	return writeFile(filepath.Join(e.path, fileName(name)), data)
}

// Load reads what Save has stored.
func (e Evidence) Load(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(e.path, fileName(name)))
}

// Remove discards all of it.
func (e Evidence) Remove() error { return os.RemoveAll(e.path) }

// PruneEvidence removes that of all but the latest runs.
func (d *Dir) PruneEvidence() error {
	folders, err := os.ReadDir(d.join(evidenceDir))
	if len(folders) <= evidenceKept {
		return nil
	}
	written := map[string]time.Time{}
	for _, folder := range folders {
		if info, err := folder.Info(); err == nil {
			written[folder.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(folders, func(a, b fs.DirEntry) int { return written[b.Name()].Compare(written[a.Name()]) })
	for _, folder := range folders[evidenceKept:] {
		err = errors.Join(err, os.RemoveAll(d.join(evidenceDir, folder.Name())))
	}
	return err
}
