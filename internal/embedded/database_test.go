//go:build !slim

package embedded

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newDatabase creates a database and then runs statements on it.
func newDatabase(t *testing.T, statements string) string {
	t.Helper()
	path := newPath(t)
	require.NoError(t, prepareDatabase(path))
	require.NoError(t, transact(path, func(tx *sql.Tx) error {
		_, err := tx.Exec(statements)
		return err
	}))
	return path
}

func tables(t *testing.T, path string) (names string) {
	t.Helper()
	db, err := open(path, "mode=ro")
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRow("SELECT group_concat(name) FROM (SELECT name FROM sqlite_schema ORDER BY name)").Scan(&names))
	return names
}

// asOf08 takes a database back to schema 0.8.
const asOf08 = `
	DROP TABLE chasm_node_maps; DROP TABLE tasks_v2; DROP TABLE task_queues_v2; DROP TABLE current_chasm_executions;
	UPDATE rejoin_schema SET executions = '0.8';`

func TestAnOldDatabaseIsMigrated(t *testing.T) {
	old := newDatabase(t, asOf08)
	s, c := start(t, Options{Database: old})
	startWorkflow(t, c, "w")
	s.Stop()

	found, err := inspect(old)
	require.NoError(t, err)
	assert.Equal(t, currentSchema, found)
	assert.Equal(t, tables(t, newDatabase(t, "SELECT 1")), tables(t, old))
}

func TestMigrationsRunInNumericOrder(t *testing.T) {
	files, err := migrations(executionsSQL, "0.8", "0.10")
	require.NoError(t, err)
	assert.Equal(t, []string{
		executionsSQL + "/versioned/v0.9/add_chasm_node_maps.sql",
		executionsSQL + "/versioned/v0.10/tasks_v2.sql",
	}, files)
}

func TestAnUnusableDatabaseIsRefusedUntouched(t *testing.T) {
	keep := func(b []byte) []byte { return b }
	for name, c := range map[string]struct {
		statements string
		spoil      func([]byte) []byte
		want       string
	}{
		"newer":            {"UPDATE rejoin_schema SET executions = '0.100'", keep, "newer rejoin"},
		"newer visibility": {"UPDATE rejoin_schema SET visibility = '1.0'", keep, "newer rejoin"},
		"no migration":     {"UPDATE rejoin_schema SET visibility = '0.0'", keep, "no migration leads"},
		"migration fails":  {asOf08 + "CREATE TABLE tasks_v2 (x)", keep, "left it as it was"},
		"no stamp":         {"DROP TABLE rejoin_schema", keep, "no schema version"},
		"garbled stamp":    {"UPDATE rejoin_schema SET executions = 'x'", keep, "no schema version"},
		"empty":            {"SELECT 1", func([]byte) []byte { return nil }, "is damaged"},
		"truncated":        {"SELECT 1", func(b []byte) []byte { return b[:len(b)/2] }, "is damaged"},
		"not SQLite":       {"SELECT 1", func(b []byte) []byte { return b[1:] }, "is damaged"},
		"a page overwritten": {"SELECT 1", func(b []byte) []byte {
			copy(b[5*4096:], bytes.Repeat([]byte{0xff}, 4096))
			return b
		}, "is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			path := newDatabase(t, c.statements)
			before, err := os.ReadFile(path)
			require.NoError(t, err)
			before = c.spoil(before)
			require.NoError(t, os.WriteFile(path, before, 0o600))

			_, err = Start(t.Context(), Options{Database: path})
			require.ErrorAs(t, err, new(*SetupError))
			assert.ErrorContains(t, err, c.want)

			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.True(t, bytes.Equal(before, after), "the file changed")
			logs, _ := filepath.Glob(path + "-*")
			assert.Empty(t, logs)
		})
	}
}

func TestAnInterruptedFirstStartIsRedone(t *testing.T) {
	path := newPath(t)
	require.NoError(t, os.WriteFile(path+".new", []byte("half"), 0o600))
	require.NoError(t, os.WriteFile(path+".new-journal", []byte("half"), 0o600))
	require.NoError(t, prepareDatabase(path))
	_, err := inspect(path)
	require.NoError(t, err)
	assert.NoFileExists(t, path+".new")
}
