package controlplane

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mockReleases serves each binary as its own name, and a damaged copy of one.
func mockReleases(t *testing.T, damaged string) (installer, *atomic.Int32) {
	if runtime.GOOS != "linux" {
		t.Skip("the servers are released for Linux only")
	}
	t.Setenv("PATH", t.TempDir())
	var downloads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		folder, file := path.Split(r.URL.Path)
		switch name, isSum := strings.CutSuffix(file, ".sha256"); {
		case folder != "/v"+Version+"/bin/linux/"+runtime.GOARCH+"/":
			http.NotFound(w, r)
		case isSum:
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(name)))
		case name == damaged:
			fmt.Fprint(w, "something else")
		default:
			downloads.Add(1)
			fmt.Fprint(w, name)
		}
	}))
	t.Cleanup(server.Close)
	return installer{prefix: filepath.Join(t.TempDir(), "kubernetes"), releases: server.URL, progress: io.Discard}, &downloads
}

func TestLabsThatStartTogetherDownloadOnce(t *testing.T) {
	in, downloads := mockReleases(t, "")
	var labs sync.WaitGroup
	for range 3 {
		labs.Go(func() {
			dir, err := in.install(t.Context())
			assert.NoError(t, err)
			assert.Empty(t, firstMissing(dir))
		})
	}
	labs.Wait()
	assert.EqualValues(t, 4, downloads.Load(), "three servers and kubectl")
}

func TestDamagedDownloadIsNeverRun(t *testing.T) {
	in, _ := mockReleases(t, scheduler)
	_, err := in.install(t.Context())
	require.ErrorContains(t, err, "kube-scheduler has the checksum")
	assert.ErrorContains(t, err, "LAB_BIN")
	assert.Equal(t, scheduler, firstMissing(in.bin()))
}

func TestBrokenCondaFallsBackOnDownloads(t *testing.T) {
	in, downloads := mockReleases(t, "")
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("PATH"), "mamba"), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	var progress strings.Builder
	in.progress = &progress
	_, err := in.install(t.Context())
	require.NoError(t, err)
	assert.Contains(t, progress.String(), "with mamba")
	assert.NotZero(t, downloads.Load())
}

func TestIncompleteLabBinIsAnError(t *testing.T) {
	t.Setenv("LAB_BIN", t.TempDir())
	_, err := Binaries(t.Context(), io.Discard)
	assert.ErrorContains(t, err, "has no kube-apiserver")
}
