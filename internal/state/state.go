// Package state keeps the folder in which rejoin remembers its runs: the
// embedded server's database, finished reports, evidence, logs, results that no command has
// printed yet, and the locks by which commands notice each other.
//
// Any number of processes may share a folder, and any of them may be killed at
// any moment: a file is either whole or absent, and a lock dies with its
// holder. A folder that [Open] does not understand is left as it was found.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// format is the version of the folder's layout that this build reads and writes.
const format = 1

const (
	markerFile   = "format.json"
	databaseFile = "temporal.db"
	serverFile   = "server.json"
	reportsDir   = "reports"
	traysDir     = "trays"
	owedDir      = "owed"
	locksDir     = "locks"
)

type marker struct {
	Format int `json:"rejoin_state_format"`
}

// Dir is an open state folder. It is safe for concurrent use and needs no closing.
type Dir struct {
	path string
}

// Open opens the state folder at path, and creates it if it is absent or
// empty. It refuses a folder that is newer than this build, damaged, or not a
// state folder at all, with an error that names the cause and the fix.
func Open(path string) (*Dir, error) {
	if path == "" {
		return nil, errors.New("no state folder is set: name one with --state-dir")
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("state folder %s: %w", path, err)
	}
	d := &Dir{path: abs}
	if err := d.open(); err != nil {
		if full := d.explainFull(err); full != nil {
			return nil, full
		}
		var fsErr *fs.PathError
		if errors.As(err, &fsErr) {
			return nil, fmt.Errorf("state folder %s cannot be used: %w; point --state-dir at a folder that you can write to", abs, err)
		}
		return nil, fmt.Errorf("state folder %s %w", abs, err)
	}
	return d, nil
}

// Path returns the folder's absolute path.
func (d *Dir) Path() string { return d.path }

// Database returns the path of the embedded server's SQLite file.
func (d *Dir) Database() string { return d.join(databaseFile) }

func (d *Dir) join(elem ...string) string {
	return filepath.Join(append([]string{d.path}, elem...)...)
}

func (d *Dir) open() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	if err := d.claim(); err != nil {
		return err
	}
	if err := d.checkDatabase(); err != nil {
		return err
	}
	// A mounted volume may belong to another user. All inside it is private anyway.
	_ = os.Chmod(d.path, 0o700)
	for _, sub := range []string{reportsDir, traysDir, owedDir, locksDir} {
		if err := os.MkdirAll(d.join(sub), 0o700); err != nil {
			return err
		}
	}
	return syncDir(d.path)
}

// claim checks the folder's marker, or writes one into an empty folder.
func (d *Dir) claim() error {
	// The marker is the first thing that any process writes. So listing before
	// reading it never mistakes a concurrent first start for a stranger's files.
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(d.join(markerFile))
	if err == nil {
		return checkMarker(data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if i := slices.IndexFunc(entries, isForeign); i >= 0 {
		return fmt.Errorf("holds %q but no %s, so it is not rejoin's; point --state-dir at a new or empty folder", entries[i].Name(), markerFile)
	}
	return writeJSON(d.join(markerFile), marker{Format: format})
}

func isForeign(e fs.DirEntry) bool {
	return e.Name() != "lost+found" && !strings.HasPrefix(e.Name(), tempPrefix)
}

func checkMarker(data []byte) error {
	var m marker
	switch err := json.Unmarshal(data, &m); {
	case err != nil || m.Format < 1:
		return fmt.Errorf("is damaged: %s names no format version; restore the folder from a backup, or point --state-dir at a new one", markerFile)
	case m.Format > format:
		return fmt.Errorf("was written by a newer rejoin (format %d; this one reads %d); upgrade rejoin, or point --state-dir at another folder", m.Format, format)
	}
	return nil
}
