package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStoreKeepsAllElse(t *testing.T) {
	a, b := strings.Repeat("a", 64), strings.Repeat("b", 64)
	dir := t.TempDir()
	file, link := filepath.Join(dir, "known"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(file, []byte("# hall 2\r\nH1:443 "+strings.ToUpper(a)+" # seen\r\nh2 "+a), 0o600))
	require.NoError(t, os.Symlink(file, link))

	require.NoError(t, Known{"h2": b, "[fe80::1%eth0]:8443": b}.Store(link))
	known, err := LoadKnown(file)
	require.NoError(t, err)
	assert.Equal(t, Known{"h1": a, "h2": b, "[fe80::1%eth0]:8443": b}, known)
	text, _ := os.ReadFile(file)
	assert.Contains(t, string(text), "# hall 2\nH1:443 "+strings.ToUpper(a)+" # seen\n")
	info, _ := os.Stat(file)
	assert.EqualValues(t, 0o600, info.Mode())
}

func TestDamagedKnownFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "known")
	for text, want := range map[string]string{
		"\nh1 abc\n": "line 2: is not an address and a SHA-256",
		"h1 " + strings.Repeat("a", 64) + "\nH1 " + strings.Repeat("b", 64): "line 2: h1 has another fingerprint",
	} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := LoadKnown(file)
		assert.ErrorContains(t, err, want)
	}
}
