package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	chart           = "../../deploy/helm/rejoin"
	workerNamespace = "rejoin-system"
)

// findHelm takes Helm from PATH, or else installs it once in the user's cache.
var findHelm = sync.OnceValues(func() (string, error) {
	if path, err := exec.LookPath("helm"); err == nil {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "rejoin", "tools", "helm-4")
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(prefix + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(prefix, "bin", "helm")
	if exec.Command(path, "version").Run() == nil {
		return path, nil
	}
	return path, installHelm(prefix)
})

func installHelm(prefix string) error {
	fmt.Fprintln(os.Stderr, "Installing Helm into", prefix)
	failures := errors.New("cannot install Helm; put one on PATH")
	for _, install := range []*exec.Cmd{
		exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "kubernetes-helm=4"),
		exec.Command("go", "install", "helm.sh/helm/v4/cmd/helm@v4.3.2"),
	} {
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		install.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
		output, err := install.CombinedOutput()
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %w\n%s", install.Args[0], err, output))
	}
	return failures
}

// helm runs Helm with none of the user's settings, so it cannot find a real cluster.
func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Helm")
	}
	path, err := findHelm()
	require.NoError(t, err)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("helm %s: %w\n%s%s", args[0], err, stdout, &stderr)
	}
	return string(stdout), err
}

// renderChart returns the manifest of a release named rejoin.
func renderChart(t *testing.T, flags ...string) string {
	t.Helper()
	manifest, err := helm(t, append([]string{"template", "rejoin", chart, "--namespace", workerNamespace}, flags...)...)
	require.NoError(t, err)
	return manifest
}

// objectsOf decodes a manifest's objects of one kind, and allows no unknown field.
func objectsOf[T any](t *testing.T, manifest, kind string) (all []*T) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewBufferString(manifest)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		if object.GetKind() == kind {
			all = append(all, new(T))
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, all[len(all)-1], true))
		}
	}
}
