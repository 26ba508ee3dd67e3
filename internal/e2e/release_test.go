package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// releases names the commits that have recordings.
func releases(t *testing.T) (commits []string) {
	t.Helper()
	folders, err := filepath.Glob("testdata/*/reports")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		commits = append(commits, filepath.Base(filepath.Dir(folder)))
	}
	return commits
}

// releasedBinary builds a commit's rejoin, unless the user's cache folder has it.
// Call it before t.Parallel, so that the linker starves no test's control plane.
func releasedBinary(t *testing.T, commit string) string {
	t.Helper()
	binary(t)
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	path := filepath.Join(cache, "rejoin", "releases", commit, "rejoin")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	archive, err := exec.Command("git", "-C", "../..", "archive", commit).Output()
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("needs the commit %s, which this checkout lacks", commit)
	}
	require.NoError(t, err, "git archive %s needs a clone with its whole history", commit)

	source, draft := t.TempDir(), fmt.Sprint(path, ".", os.Getpid())
	unpack := exec.Command("tar", "-x")
	unpack.Stdin = bytes.NewReader(archive)
	for _, step := range []*exec.Cmd{unpack, exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", draft, "./cmd/rejoin")} {
		step.Dir = source
		output, err := step.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	require.NoError(t, os.Rename(draft, path))
	return path
}
