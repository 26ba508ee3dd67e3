//go:build !slim

package embedded

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// prepareDatabase leaves at path a sound database of the current schema. One
// that is damaged or newer is refused, and not written to. The caller holds the lock.
func prepareDatabase(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if hasLog(path) {
			return damaged(path, "it is missing, though its write-ahead log is there")
		}
		if err := createDatabase(path); err != nil {
			return fmt.Errorf("cannot create the database %s: %w; check the folder's permissions and free space", path, err)
		}
		return nil
	}
	found, err := inspect(path)
	switch {
	case err != nil:
		return err
	case found == currentSchema:
		return nil
	case found.newerThan(currentSchema):
		return fmt.Errorf("the database %s was written by a newer rejoin (schema %s; this one has %s); upgrade rejoin, or point --state-dir at another folder", path, found, currentSchema)
	}
	if err := transact(path, func(tx *sql.Tx) error { return migrate(tx, found) }); err != nil {
		return fmt.Errorf("cannot upgrade the database %s from schema %s, and left it as it was: %w; use the rejoin that wrote it, or point --state-dir at another folder", path, found, err)
	}
	return nil
}

// createDatabase builds under another name, so that a file at path is always whole.
func createDatabase(path string) error {
	draft := path + ".new"
	for _, leftover := range []string{draft, draft + "-journal"} {
		if err := os.Remove(leftover); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// SQLite would make the file world-readable. Its logs copy this mode.
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	if err := transact(draft, createSchema); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// inspect checks every page of the database, and returns its stamp.
func inspect(path string) (stamp, error) {
	// Even a reader creates the log's files, unless told that nothing can change.
	params := "mode=ro&immutable=1"
	if hasLog(path) {
		params = "mode=ro"
	}
	db, err := open(path, params)
	if err != nil {
		return stamp{}, err
	}
	defer db.Close()

	var finding string
	if err := db.QueryRow("PRAGMA quick_check(1)").Scan(&finding); isUnreadable(err) {
		return stamp{}, fmt.Errorf("cannot read the database %s: %w; check its owner and permissions, and close any program that has it open", path, err)
	} else if err != nil {
		return stamp{}, damaged(path, err.Error())
	}
	if finding != "ok" {
		return stamp{}, damaged(path, strings.Join(strings.Fields(finding), " "))
	}
	found, err := readStamp(db)
	if err != nil {
		return stamp{}, damaged(path, "it carries no schema version")
	}
	return found, nil
}

// isUnreadable tells a file that we cannot get at from one that is broken.
func isUnreadable(err error) bool {
	var e *sqlite.Error
	if !errors.As(err, &e) {
		return false
	}
	switch e.Code() & 0xff {
	case sqlitecodes.SQLITE_CANTOPEN, sqlitecodes.SQLITE_PERM, sqlitecodes.SQLITE_READONLY, sqlitecodes.SQLITE_BUSY, sqlitecodes.SQLITE_FULL, sqlitecodes.SQLITE_IOERR:
		return true
	}
	return false
}

func damaged(path, cause string) error {
	return fmt.Errorf("the database %s is damaged: %s; restore the folder from a backup, or move %s* out of it to start afresh (reports are kept, unfinished runs are not)", path, cause, filepath.Base(path))
}

// checkpoint moves the write-ahead log into the database, so that a folder at
// rest holds all of it in one file.
func checkpoint(path string) error {
	db, err := open(path, "mode=rw")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

func transact(path string, change func(*sql.Tx) error) error {
	db, err := open(path, "mode=rw")
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func open(path, params string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+uriPath(path)+"?"+params+"&_pragma=busy_timeout=2000&_pragma=synchronous=full")
}

// uriPath escapes a path for a file: URI, in which ?, # and % have a meaning.
func uriPath(path string) string {
	return (&url.URL{Path: filepath.Clean(path)}).EscapedPath()
}

func hasLog(path string) bool {
	info, err := os.Stat(path + "-wal")
	return err == nil && info.Size() > 0
}
