package state

import (
	"fmt"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheLatestEvidenceIsKept(t *testing.T) {
	d, err := Open(t.TempDir())
	require.NoError(t, err)
	for age := range evidenceKept {
		folder, written := d.Evidence(fmt.Sprint("run ", age)).path, time.Now().Add(-time.Duration(1+age)*time.Hour)
		require.NoError(t, os.MkdirAll(folder, 0o700))
		require.NoError(t, os.Chtimes(folder, written, written))
	}
	require.NoError(t, d.Evidence("../new").Save("after.json", []byte("{}")))
	require.NoError(t, d.PruneEvidence())

	_, err = d.Evidence("../new").Load("after.json")
	require.NoError(t, err)
	require.DirExists(t, d.Evidence(fmt.Sprint("run ", evidenceKept-2)).path)
	_, err = os.Stat(d.Evidence(fmt.Sprint("run ", evidenceKept-1)).path)
	require.ErrorIs(t, err, fs.ErrNotExist)
}
