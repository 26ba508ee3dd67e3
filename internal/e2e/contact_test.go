package e2e

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/lab"
)

// From an empty folder to a check that passes, with a password for each tray.
func TestFirstContact(t *testing.T) {
	t.Parallel()
	b := newBench(t, lab.RackSpec{Trays: 3})
	require.NoError(t, b.access.WriteKubeconfig(filepath.Join(b.dir, lab.KubeconfigFile)))
	rejoin := func(code int, args ...string) string {
		t.Helper()
		got := startProcess(b.ctx, t, b.dir, []string{"REJOIN_NAMESPACE=" + b.Namespace}, args...).wait()
		require.Equal(t, code, got.code)
		assert.NotContains(t, got.stdout+got.stderr, "hunter2")
		return got.stdout + got.stderr
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(b.dir, name))
		require.NoError(t, err)
		return string(text)
	}
	save := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o600))
	}
	// paste fills a draft's second column, and drops the rows of other tests' racks.
	paste := func(name string, cell func(*lab.Tray) string) {
		rows, err := csv.NewReader(strings.NewReader(read(name))).ReadAll()
		require.NoError(t, err)
		kept := [][]string{rows[0]}
		for _, row := range rows {
			for _, tray := range b.Nodes() {
				if row[0] == tray.Name {
					row[1], kept = cell(tray), append(kept, row)
				}
			}
		}
		require.Len(t, kept, 1+len(b.Nodes()))
		var text strings.Builder
		require.NoError(t, csv.NewWriter(&text).WriteAll(kept))
		save(name, text.String())
	}
	target := b.Target()

	rejoin(0, "init", "--kubeconfig", lab.KubeconfigFile, "--dry-run")
	require.NoFileExists(t, filepath.Join(b.dir, "rejoin.yaml"))
	rejoin(0, "init", "--kubeconfig", lab.KubeconfigFile)
	info, err := os.Stat(filepath.Join(b.dir, "bmc-passwords.csv"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())
	assert.Contains(t, read("inventory.csv"), target.Name+",,"+b.Name+"\n")
	assert.Contains(t, rejoin(2, "trust"), "paste the addresses")

	paste("inventory.csv", func(tray *lab.Tray) string { return strings.TrimPrefix(tray.BMC.URL, "https://") })
	paste("bmc-passwords.csv", func(tray *lab.Tray) string {
		password := `hunter2,"` + tray.Name
		tray.BMC.SetPassword(password)
		return password
	})
	pasted := read("inventory.csv") + read("bmc-passwords.csv")
	assert.Equal(t, 3, strings.Count(rejoin(0, "init"), "kept "))
	assert.Equal(t, pasted, read("inventory.csv")+read("bmc-passwords.csv"))
	assert.Contains(t, rejoin(5, "check"), "`rejoin trust`")

	assert.Contains(t, rejoin(2, "trust"), target.BMC.Fingerprint, "there is nobody to ask")
	rejoin(0, "trust", "--dry-run")
	require.NoFileExists(t, filepath.Join(b.dir, "known-bmcs"))
	assert.Contains(t, rejoin(0, "trust", "--yes"), "stored 3 certificates")
	assert.Zero(t, target.BMC.Counts(), "no password has been sent")
	assert.Contains(t, rejoin(0, "check"), `inventory.csv: read "node" as node, "bmc" as bmc, "rack" as rack`)

	known := read("known-bmcs")
	save("known-bmcs", strings.Replace(known, target.BMC.Fingerprint, strings.Repeat("0", 64), 1))
	assert.Contains(t, rejoin(3, "trust", "--yes"), "`rejoin trust "+target.Name+"`")
	assert.NotContains(t, read("known-bmcs"), target.BMC.Fingerprint)
	rejoin(0, "trust", target.Name, "--yes")
	assert.ElementsMatch(t, strings.Split(known, "\n"), strings.Split(read("known-bmcs"), "\n"))
	b.assertResets()
}
