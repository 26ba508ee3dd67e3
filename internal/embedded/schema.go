//go:build !slim

package embedded

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"go.temporal.io/server/common/persistence"
	"go.temporal.io/server/schema"
	sqliteschema "go.temporal.io/server/schema/sqlite"
)

// Folders of Temporal's SQL files, in schema.Assets.
const (
	executionsSQL = "sqlite/v3/temporal"
	visibilitySQL = "sqlite/v3/visibility"
)

// A stamp says which schemas a database has. Temporal neither records nor
// checks that for SQLite, so we keep it in a table of our own.
type stamp struct{ executions, visibility version }

var currentSchema = stamp{sqliteschema.Version, sqliteschema.VisibilityVersion}

func (s stamp) String() string { return fmt.Sprintf("%s/%s", s.executions, s.visibility) }

func (s stamp) newerThan(t stamp) bool {
	return s.executions.compare(t.executions) > 0 || s.visibility.compare(t.visibility) > 0
}

// A version is "major.minor". It orders by number: 0.9 comes before 0.10.
type version string

func (v version) numbers() (major, minor int, err error) {
	_, err = fmt.Sscanf(string(v), "%d.%d", &major, &minor)
	return major, minor, err
}

func (v version) compare(w version) int {
	vMajor, vMinor, _ := v.numbers()
	wMajor, wMinor, _ := w.numbers()
	return cmp.Or(cmp.Compare(vMajor, wMajor), cmp.Compare(vMinor, wMinor))
}

func readStamp(db *sql.DB) (s stamp, err error) {
	if err := db.QueryRow("SELECT executions, visibility FROM rejoin_schema").Scan(&s.executions, &s.visibility); err != nil {
		return s, err
	}
	if _, _, err := s.executions.numbers(); err != nil {
		return s, err
	}
	_, _, err = s.visibility.numbers()
	return s, err
}

func writeStamp(tx *sql.Tx) error {
	_, err := tx.Exec("REPLACE INTO rejoin_schema VALUES (1, ?, ?)", currentSchema.executions, currentSchema.visibility)
	return err
}

func createSchema(tx *sql.Tx) error {
	if err := runFiles(tx, executionsSQL+"/schema.sql", visibilitySQL+"/schema.sql"); err != nil {
		return err
	}
	if _, err := tx.Exec("CREATE TABLE rejoin_schema (id INTEGER PRIMARY KEY, executions TEXT NOT NULL, visibility TEXT NOT NULL)"); err != nil {
		return err
	}
	return writeStamp(tx)
}

// migrate applies Temporal's own migrations to a database stamped from.
func migrate(tx *sql.Tx, from stamp) error {
	executions, err := migrations(executionsSQL, from.executions, currentSchema.executions)
	if err != nil {
		return err
	}
	visibility, err := migrations(visibilitySQL, from.visibility, currentSchema.visibility)
	if err != nil {
		return err
	}
	if err := runFiles(tx, append(executions, visibility...)...); err != nil {
		return err
	}
	return writeStamp(tx)
}

type manifest struct {
	Version version  `json:"CurrVersion"`
	Files   []string `json:"SchemaUpdateCqlFiles"`
	dir     string
}

// migrations lists, in order, the SQL files that lead from one version to another.
func migrations(store string, from, to version) ([]string, error) {
	manifests, err := readManifests(store)
	if err != nil {
		return nil, err
	}
	var files []string
	reached := from
	for _, m := range manifests {
		if m.Version.compare(from) <= 0 || m.Version.compare(to) > 0 {
			continue
		}
		for _, file := range m.Files {
			files = append(files, path.Join(m.dir, file))
		}
		reached = m.Version
	}
	if reached != to {
		return nil, fmt.Errorf("no migration leads from %s to %s", from, to)
	}
	return files, nil
}

func readManifests(store string) ([]manifest, error) {
	names, err := fs.Glob(schema.Assets(), store+"/versioned/*/manifest.json")
	if err != nil {
		return nil, err
	}
	manifests := make([]manifest, len(names))
	for i, name := range names {
		data, err := fs.ReadFile(schema.Assets(), name)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &manifests[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		manifests[i].dir = path.Dir(name)
	}
	slices.SortFunc(manifests, func(a, b manifest) int { return a.Version.compare(b.Version) })
	return manifests, nil
}

func runFiles(tx *sql.Tx, names ...string) error {
	for _, name := range names {
		data, err := fs.ReadFile(schema.Assets(), name)
		if err != nil {
			return err
		}
		statements, err := persistence.LoadAndSplitQueryFromReaders([]io.Reader{bytes.NewReader(data)})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, statement := range statements {
			if _, err := tx.Exec(statement); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}
