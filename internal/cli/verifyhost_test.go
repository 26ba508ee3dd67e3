package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/hostqual/hosttest"
)

func runVerifyHost(t *testing.T, flags []string, more ...string) (string, error) {
	t.Helper()
	root := &cobra.Command{Use: "rejoin", SilenceErrors: true, SilenceUsage: true}
	root.PersistentFlags().Bool("dry-run", false, "")
	root.PersistentFlags().StringP("output", "o", "text", "")
	for _, name := range []string{"config", "kubeconfig", "context"} {
		root.PersistentFlags().String(name, "", "")
	}
	root.AddCommand(newVerifyHostCommand())
	var stdout bytes.Buffer
	root.SetOut(&stdout)
	root.SetErr(io.Discard)
	root.SetArgs(slices.Concat([]string{"verify-host"}, flags, more))
	err := root.ExecuteContext(t.Context())
	return stdout.String(), err
}

func TestVerifyHostPrintsAConditionAsJSON(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	stdout, err := runVerifyHost(t, h.Flags(), "-o", "json")
	require.NoError(t, err)

	var got map[string]string
	require.NoError(t, json.Unmarshal([]byte(stdout), &got))
	assert.Contains(t, got["message"], h.Digest)
	delete(got, "message")
	assert.Equal(t, map[string]string{"condition": "NVIDIAIMEXPrepared", "status": "True", "reason": "HostQualified"}, got)
}

func TestVerifyHostListsEachFailure(t *testing.T) {
	h := hosttest.New(t, hosttest.AzureLinux)
	h.Write("/proc/sys/kernel/arch", "x86_64\n")
	h.Remove("/usr/bin/nvidia-imex")
	stdout, err := runVerifyHost(t, h.Flags())
	assert.Equal(t, exitCode(1), err)
	assert.Equal(t, `NVIDIAIMEXPrepared=False (HostQualificationFailed)
  host.architecture: is "x86_64", want "aarch64"
  host.programs: cannot read "/usr/bin/nvidia-imex": no such file or directory
`, stdout)
}

func TestVerifyHostDocumentOnly(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	h.Remove("/proc")
	stdout, err := runVerifyHost(t, h.Flags(), "--document-only")
	require.NoError(t, err)
	assert.Contains(t, stdout, "NVIDIAIMEXPrepared=Unknown (DocumentOnly)")

	h.Install(h.Blocked(t))
	stdout, err = runVerifyHost(t, h.Flags()[2:], "--document-only", "--file", filepath.Join(h.Root, h.Artifact))
	assert.Equal(t, exitCode(1), err)
	assert.Contains(t, stdout, `acceptance.status: is "blocked"`)
}

func TestVerifyHostFallsBackOnTheConfiguration(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	file := filepath.Join(t.TempDir(), "rejoin.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		"host_contract: {profile: %q, profile_version: %q, contract_version: %q, artifact: %q, digest: %q}",
		h.Name, h.Version, h.Contract, h.Artifact, h.Digest), 0o600))
	flags := []string{"--root", h.Root, "--config", file}

	_, err := runVerifyHost(t, flags)
	assert.NoError(t, err)
	_, err = runVerifyHost(t, flags, "--digest", "sha256:"+strings.Repeat("0", 64))
	assert.Equal(t, exitCode(1), err, "a flag wins")
	_, err = runVerifyHost(t, flags, "--digest", "")
	assert.ErrorContains(t, err, "needs --digest", "even an empty one")
}

func TestVerifyHostBadUsage(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	absent := filepath.Join(t.TempDir(), "kubeconfig")
	for want, args := range map[string][]string{
		"text or json":       {"-o", "junit"},
		"--root is empty":    {"--root", ""},
		"needs --profile;":   {"--profile", ""},
		"cannot --publish":   {"--publish", "--node", "n1", "--document-only"},
		"has no dry run":     {"--publish", "--node", "n1", "--dry-run"},
		"go together":        {"--publish"},
		"--file needs":       {"--file", "copy.json"},
		"give one":           {"--file", "copy.json", "--document-only"},
		"needs a kubeconfig": {"--publish", "--node", "n1"},
	} {
		stdout, err := runVerifyHost(t, append(h.Flags(), "--kubeconfig", absent), args...)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, stdout)
	}
}

// serveNode is an API server with the one Node n1. It returns its kubeconfig
// and the status patches that it receives.
func serveNode(t *testing.T, version string) (string, chan string) {
	patches := make(chan string, 8)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"gitVersion":%q}`, version)
	})
	node := func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			patches <- string(body)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1"}}`)
	}
	mux.HandleFunc("GET /api/v1/nodes/n1", node)
	mux.HandleFunc("PATCH /api/v1/nodes/n1/status", node)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: %q}}]
`, server.URL), 0o600))
	return file, patches
}

func TestVerifyHostPublishes(t *testing.T) {
	h := hosttest.New(t, hosttest.Ubuntu)
	for _, tc := range []struct {
		name, node, version string
		exit                error
		patch               []string
		stdout              string
	}{
		{name: "a pass", node: "n1", version: "v1.34.3", patch: []string{`"status":"True"`, h.Digest, h.BootID, "v1.34.3"}},
		{name: "an old cluster", node: "n1", version: "v1.33.9", exit: exitCode(1), patch: []string{`"status":"False"`, "kubernetes.version"}},
		{name: "no version", node: "n1", exit: exitCode(1), stdout: `"publish_error": "cannot read the cluster's version`},
		{name: "no node", node: "n2", version: "v1.34.3", exit: exitCode(1), stdout: `"publish_error": "node n2 was not seen`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			kubeconfig, patches := serveNode(t, tc.version)
			stdout, err := runVerifyHost(t, h.Flags(), "-o", "json",
				"--publish", "--node", tc.node, "--node-timeout", "0s", "--kubeconfig", kubeconfig)
			assert.Equal(t, tc.exit, err)
			assert.Contains(t, stdout, tc.stdout)
			if tc.patch == nil {
				assert.Empty(t, patches)
				return
			}
			require.Len(t, patches, 1)
			patch := <-patches
			for _, want := range tc.patch {
				assert.Contains(t, patch, want)
			}
		})
	}
}
