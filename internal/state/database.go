package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// sqliteHeader is the start of a SQLite file: https://sqlite.org/fileformat.html.
type sqliteHeader struct {
	Magic    [16]byte
	PageSize uint16 // 1 stands for 65536
	_        [10]byte
	Pages    uint32
}

func (h sqliteHeader) fileSize() int64 {
	if h.PageSize == 1 {
		return int64(h.Pages) << 16
	}
	return int64(h.Pages) * int64(h.PageSize)
}

// checkDatabase finds the damage that shows without opening the database.
// The server checks every page when it starts.
func (d *Dir) checkDatabase() error {
	// Closing a file drops the POSIX locks that SQLite holds on it in this
	// process, so a database that is being served is left alone.
	if _, up := d.Server(); up {
		return nil
	}
	fault, err := databaseFault(d.Database())
	if err != nil || fault == "" {
		return err
	}
	return fmt.Errorf("is damaged: %[1]s %[2]s; restore the folder from a backup, or move %[1]s* out of it to start afresh (reports are kept, unfinished runs are not)", databaseFile, fault)
}

// databaseFault says what is wrong with the file, or "" if nothing shows.
func databaseFault(path string) (string, error) {
	logged := hasLog(path)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if logged {
			return "is missing, though its write-ahead log is there", nil
		}
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer f.Close()

	var h sqliteHeader
	switch err := binary.Read(f, binary.BigEndian, &h); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "is truncated", nil
	case err != nil:
		return "", err
	case !bytes.Equal(h.Magic[:], []byte("SQLite format 3\x00")):
		return "is not a SQLite database", nil
	}
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	// A file can be short of its header's size while the log holds the rest.
	if info.Size() < h.fileSize() && !logged && !hasLog(path) {
		return fmt.Sprintf("is truncated (%d of %d bytes)", info.Size(), h.fileSize()), nil
	}
	return "", nil
}

func hasLog(database string) bool {
	info, err := os.Stat(database + "-wal")
	return err == nil && info.Size() > 0
}
