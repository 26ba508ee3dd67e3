package textfile

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCacheLoadsOnlyWhatHasChanged(t *testing.T) {
	var cache Cache[string]
	file, loads := filepath.Join(t.TempDir(), "file"), 0
	for i, text := range []string{"a", "b"} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		require.NoError(t, os.Chtimes(file, time.Time{}, time.Unix(int64(i+1), 0)))
		for range 3 {
			got, err := cache.Load(file, func(path string) (string, error) { loads++; return ReadLine(path) })
			require.NoError(t, err)
			assert.Equal(t, text, got)
		}
	}
	assert.Equal(t, 2, loads)
}
