package hostqual

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/hostqual/hosttest"
)

func TestInputsAreRefusedBeforeAnyFileIsRead(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	five := func(p hosttest.Profile) [5]string {
		return [5]string{p.Name, p.Version, p.Contract, p.Artifact, digest}
	}
	inputs := func(s [5]string) Inputs { return Inputs{s[0], s[1], s[2], s[3], s[4]} }
	az, ub := five(hosttest.AzureLinux), five(hosttest.Ubuntu)

	for _, pair := range [][2][5]string{{az, ub}, {ub, az}} {
		good, other := pair[0], pair[1]
		require.NoError(t, CheckInputs(inputs(good)))
		for i, s := range good {
			for _, wrong := range []string{"", s + "\n", " " + s, "/" + s, s[7:], strings.ToUpper(s), other[i]} {
				if wrong == s {
					continue
				}
				bad := good
				bad[i] = wrong
				assert.Error(t, CheckInputs(inputs(bad)), "%q", bad)
				assert.Equal(t, StatusFalse, verify(t.Context(), inputs(bad), Options{}, nil).Status) // a nil host panics if touched
			}
		}
	}
}

func TestOnlyThePinnedFileIsTrusted(t *testing.T) {
	sidecar := func(format string) func(*hosttest.Host) {
		return func(h *hosttest.Host) {
			h.Write(h.Artifact+".sha256", fmt.Sprintf(format, h.Digest[7:], path.Base(h.Artifact)))
		}
	}
	edited := hosttest.Edit(t, hosttest.Ubuntu.Passing(t), map[string]any{"image/id": "other"})
	for name, tc := range map[string]struct {
		change func(*hosttest.Host)
		want   string
	}{
		"no document":     {func(h *hosttest.Host) { h.Remove(h.Artifact) }, "artifact: cannot read"},
		"no root":         {func(h *hosttest.Host) { h.Root += "/absent" }, "cannot find the root"},
		"a directory":     {func(h *hosttest.Host) { h.Mkdir(h.Artifact) }, "not a regular file"},
		"a pipe":          {func(h *hosttest.Host) { require.NoError(t, syscall.Mkfifo(h.Remove(h.Artifact), 0o600)) }, "not a regular file"},
		"a loop of links": {func(h *hosttest.Host) { h.Link(h.Artifact, h.Artifact) }, "too many levels"},
		"64 KiB":          {func(h *hosttest.Host) { h.Install(make([]byte, 64<<10)) }, "document: is not JSON"},
		"one byte more":   {func(h *hosttest.Host) { h.Install(make([]byte, 64<<10+1)) }, "larger than 64 KiB"},
		"a final newline": {func(h *hosttest.Host) { h.Install(append(h.Passing(t), '\n')) }, "not canonical"},
		"other contract":  {func(h *hosttest.Host) { h.Install(hosttest.AzureLinux.Passing(t)) }, `profile: is "` + hosttest.AzureLinux.Name},
		"at the other path": {func(h *hosttest.Host) {
			h.Remove(h.Artifact)
			other := *h
			other.Artifact = hosttest.AzureLinux.Artifact
			other.Install(h.Passing(t))
		}, "artifact: cannot read"},
		"edited":                {func(h *hosttest.Host) { h.Write(h.Artifact, string(edited)) }, "sidecar: holds"},
		"edited, with sidecar":  {func(h *hosttest.Host) { pinned := h.Digest; h.Install(edited); h.Digest = pinned }, "digest: the document hashes to"},
		"no sidecar":            {func(h *hosttest.Host) { h.Remove(h.Artifact + ".sha256") }, "sidecar: cannot read"},
		"sidecar with CRLF":     {sidecar("%s  %s\r\n"), "sidecar: holds"},
		"sidecar with no LF":    {sidecar("%s  %s"), "sidecar: holds"},
		"sidecar with a marker": {sidecar("%s *%s\n"), "sidecar: holds"},
		"sidecar with a folder": {sidecar("%s  ./%s\n"), "sidecar: holds"},
		"sidecar with a prefix": {sidecar("sha256:%s  %s\n"), "sidecar: holds"},
		"sidecar of two lines":  {sidecar("%s  %s\n\n"), "sidecar: holds"},
		"huge sidecar":          {sidecar("%1024s  %s\n"), "larger than 1 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			h := hosttest.New(t, hosttest.Ubuntu)
			tc.change(h)
			spy := &spyHost{host: mounted(h.Root)}
			r := verify(t.Context(), inputsOf(h), Options{}, spy)
			assert.Equal(t, StatusFalse, r.Status)
			assert.Contains(t, r.Message, tc.want)
			assert.Empty(t, spy.ran)
		})
	}
}

// spyHost records the programs that are run.
type spyHost struct {
	host
	ran      []string
	afterRun func(program string)
}

func (s *spyHost) run(ctx context.Context, limit time.Duration, program string, args ...string) (string, error) {
	s.ran = append(s.ran, program)
	if s.afterRun != nil {
		defer s.afterRun(program)
	}
	return s.host.run(ctx, limit, program, args...)
}

func TestKubernetesVersion(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	assert.Contains(t, verifyHost(t, h).Message, "Kubernetes version not checked")
	for version, passes := range map[string]bool{
		"1.34.2": true, "v1.34.2-gke.1": true, "v1.35.0+k3s1": true, "1.100.0": true,
		"v1.34.1": false, "1.9.99": false, "1.35": false, "1.35.0.1": false, "latest": false, "v": false,
	} {
		r := Verify(t.Context(), inputsOf(h), Options{Root: h.Root, KubernetesVersion: version})
		assert.Equal(t, passes, r.Status == StatusTrue, r.Message)
		assert.Contains(t, r.Message, version)
	}
}

func TestRetryWaitsForLiveFactsAlone(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	h.NVLink("")
	spy := &spyHost{host: mounted(h.Root), afterRun: func(program string) {
		if program == smiPath {
			h.NVLink(hosttest.HealthyLinks())
		}
	}}
	assert.Equal(t, StatusTrue, verify(t.Context(), inputsOf(h), Options{RetryFor: time.Hour}, spy).Status)
	assert.Len(t, spy.ran, 4, "two rounds")

	h.Install(h.Blocked(t))
	assert.Equal(t, StatusFalse, verify(t.Context(), inputsOf(h), Options{RetryFor: time.Hour}, spy).Status)

	h.Install(h.Passing(t))
	h.Remove("/proc/devices")
	assert.Equal(t, StatusFalse, verify(t.Context(), inputsOf(h), Options{RetryFor: time.Millisecond}, spy).Status)
}

func TestNothingIsWrittenOnTheHost(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	snapshot := func() (files []string) {
		require.NoError(t, filepath.Walk(h.Root, func(name string, info fs.FileInfo, err error) error {
			if err == nil {
				content, _ := os.ReadFile(name)
				files = append(files, fmt.Sprint(name, info.Mode(), info.ModTime(), string(content)))
			}
			return err
		}))
		return files
	}
	for _, want := range []Status{StatusTrue, StatusFalse} {
		before := snapshot()
		assert.Equal(t, want, verifyHost(t, h).Status)
		assert.Equal(t, before, snapshot())
		h.Remove(channelsDir)
	}
}

func TestNvidiaSMIGetsNoChanceToRepairTheHost(t *testing.T) {
	for _, name := range []string{"/sys/module/nvidia", "/dev/nvidia2", "/dev/nvidiactl", capsDir} {
		h := hosttest.New(t, hosttest.Ubuntu)
		h.Remove(name)
		spy := &spyHost{host: mounted(h.Root)}
		assert.Contains(t, verify(t.Context(), inputsOf(h), Options{}, spy).Message, "host.nvlink: not asked")
		assert.NotContains(t, spy.ran, smiPath)
	}
}
