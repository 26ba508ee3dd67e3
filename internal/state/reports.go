package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	reportExt = ".json"
	// idExt marks the file that keeps an ID too long for its report's name.
	idExt = ".id"
)

// SaveReport stores a run's report. The ID may be any string. If it has the
// report of another ending, from before a Reset or of another run, that one is
// kept as ID@TIME.
func (d *Dir) SaveReport(id string, report []byte) error { return d.save(reportsDir, id, report) }

// SaveTray is SaveReport for a tray of a campaign, which [Dir.ReportIDs] leaves out.
func (d *Dir) SaveTray(id string, report []byte) error { return d.save(traysDir, id, report) }

func (d *Dir) save(folder, id string, report []byte) (err error) {
	if earlier, unread := os.ReadFile(d.join(folder, fileName(id)+reportExt)); unread == nil {
		if ended := endOf(earlier); !ended.IsZero() && !ended.Equal(endOf(report)) {
			err = d.write(folder, id+"@"+ended.UTC().Format("20060102T150405.000Z"), earlier)
		}
	}
	if err == nil {
		err = d.write(folder, id, report)
	}
	if err != nil {
		return fmt.Errorf("saving the report: %w", err)
	}
	return nil
}

// endOf is zero for a report that names no end.
func endOf(report []byte) time.Time {
	var r struct {
		FinishedAt time.Time `json:"finished_at"`
	}
	_ = json.Unmarshal(report, &r)
	return r.FinishedAt
}

func (d *Dir) write(folder, id string, report []byte) error {
	name := fileName(id)
	if strings.Contains(name, hashMark) {
		if err := writeFile(d.join(folder, name+idExt), []byte(id)); err != nil {
			return err
		}
	}
	return writeFile(d.join(folder, name+reportExt), report)
}

// LoadReport returns a saved report, be it a run's or a tray's. If there is
// none, the error is [fs.ErrNotExist].
func (d *Dir) LoadReport(id string) ([]byte, error) {
	report, err := os.ReadFile(d.join(reportsDir, fileName(id)+reportExt))
	if errors.Is(err, fs.ErrNotExist) {
		return os.ReadFile(d.join(traysDir, fileName(id)+reportExt))
	}
	return report, err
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

// Debts lists what follows a prefix in the keys that owe something, but for keys too long to be read back.
func (d *Dir) Debts(prefix string) (rests []string) {
	entries, _ := os.ReadDir(d.join(owedDir))
	for _, e := range entries {
		key, _ := url.PathUnescape(e.Name())
		if rest, ok := strings.CutPrefix(key, prefix); ok && fileName(key) == e.Name() {
			rests = append(rests, rest)
		}
	}
	return rests
}

// Delivered records that the command named by key owes nothing.
func (d *Dir) Delivered(key string) error {
	if err := os.Remove(d.join(owedDir, fileName(key))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncDir(d.join(owedDir))
}
