package e2e

import (
	"encoding/base64"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/rejoin/rejoin/internal/lab"
)

// filesIn returns the content of every file under a folder, by path.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func TestStateFolderIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	rack := newBench(t, briskRack)
	for says, files := range map[string]map[string]string{
		"newer rejoin":    {"format.json": `{"rejoin_state_format": 99}`},
		"is damaged":      {"format.json": `{"rejoin_state_format": 1}`, "temporal.db": strings.Repeat("not a database", 500)},
		"is not rejoin's": {"notes.txt": "mine"},
	} {
		b := rack.elsewhere()
		require.NoError(t, os.MkdirAll(b.stateDir(), 0o700))
		for name, content := range files {
			require.NoError(t, os.WriteFile(filepath.Join(b.stateDir(), name), []byte(content), 0o600))
		}
		before := filesIn(t, b.stateDir())

		refused := b.startCertify().wait()
		assert.Equal(t, 2, refused.code)
		assert.Contains(t, refused.stderr, says)
		assert.Equal(t, before, filesIn(t, b.stateDir()))
	}
	rack.assertResets()
}

// spellings are a secret, and what it looks like at any place in a base64 text.
func spellings(secret string) []string {
	all := []string{secret}
	for skip := range 3 {
		whole := secret[skip:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	return all
}

func TestThePasswordIsKeptNowhere(t *testing.T) {
	t.Parallel()
	b := newBench(t, briskRack)
	b.env = []string{"REJOIN_LOG_LEVEL=debug"}
	password, places := b.config.Password, map[string]string{}
	require.Greater(t, len(password), 11, "a short one would be found by chance")
	keep := func(what string, r result) result {
		places[what] = r.stdout + r.stderr
		return r
	}

	passed := keep("a pass", b.startCertify().wait()).report()
	require.Equal(t, "pass", passed.Verdict)
	for _, format := range []string{"text", "junit", "html", "isvctl"} {
		require.Contains(t, keep(format, b.run("report", passed.RunID, "-o", format)).stdout, passed.RunID, format)
	}
	b.useCommand("cat " + lab.PasswordFile + "; exit 1")
	require.Equal(t, "command_failed", keep("a command that prints it", b.startCertify().wait()).report().Reason)

	delete(b.config.Extra, "reboot_command")
	b.Target().BMC.SetPassword("changed")
	service := b.startService()
	require.Contains(t, keep("a refused login", b.startCertify().wait()).stdout, "bmc_auth")
	for _, history := range b.console().histories(3) {
		text, err := proto.Marshal(history)
		require.NoError(t, err)
		places["histories"] += string(text)
	}
	service.Kill()
	require.Contains(t, keep("the worker's log", service.wait()).stderr, "DEBUG")
	places["the reboot record"] = b.leases("record")[0].String()
	maps.Copy(places, filesIn(t, b.stateDir()))

	require.Contains(t, places["histories"], "[redacted]", "payloads can be searched")
	for place, text := range places {
		for _, spelling := range spellings(password) {
			assert.False(t, strings.Contains(text, spelling), "%s holds the password, as %s", place, spelling)
		}
	}
}
