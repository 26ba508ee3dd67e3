package state

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
)

const (
	reportExt = ".json"
	// idExt marks the file that keeps an ID too long for its report's name.
	idExt = ".id"
)

// SaveReport stores a run's report, replacing any under the same ID.
// The ID may be any string.
func (d *Dir) SaveReport(id string, json []byte) error {
	name := fileName(id)
	if strings.Contains(name, hashMark) {
		if err := writeFile(d.join(reportsDir, name+idExt), []byte(id)); err != nil {
			return fmt.Errorf("saving the report: %w", err)
		}
	}
	if err := writeFile(d.join(reportsDir, name+reportExt), json); err != nil {
		return fmt.Errorf("saving the report: %w", err)
	}
	return nil
}

// LoadReport returns a saved report. If there is none, the error is [fs.ErrNotExist].
func (d *Dir) LoadReport(id string) ([]byte, error) {
	return os.ReadFile(d.join(reportsDir, fileName(id)+reportExt))
}

// ReportIDs lists the saved reports, sorted by ID.
func (d *Dir) ReportIDs() ([]string, error) {
	entries, err := os.ReadDir(d.join(reportsDir))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, e := range entries {
		if id, ok := d.reportID(e.Name()); ok && !e.IsDir() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// reportID returns the ID that SaveReport would store under this file name.
func (d *Dir) reportID(file string) (string, bool) {
	name, ok := strings.CutSuffix(file, reportExt)
	if !ok {
		return "", false
	}
	if strings.Contains(name, hashMark) {
		id, err := os.ReadFile(d.join(reportsDir, name+idExt))
		return string(id), err == nil && fileName(string(id)) == name
	}
	id, err := url.PathUnescape(name)
	return id, err == nil && fileName(id) == name
}

// Owe records that the command named by key, such as "run/node-01", has yet to
// print the result of the run id. The record survives a crash.
func (d *Dir) Owe(key, id string) error {
	return writeFile(d.join(owedDir, fileName(key)), []byte(id))
}

// Owed returns the run whose result the command named by key has yet to print.
func (d *Dir) Owed(key string) (id string, ok bool, err error) {
	data, err := os.ReadFile(d.join(owedDir, fileName(key)))
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return string(data), err == nil, err
}

// Delivered records that the command named by key owes nothing.
func (d *Dir) Delivered(key string) error {
	if err := os.Remove(d.join(owedDir, fileName(key))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncDir(d.join(owedDir))
}
