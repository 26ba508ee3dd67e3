package controlplane

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rejoin/rejoin/internal/lab/child"
)

// Version is the Kubernetes release that the lab installs.
const Version = "1.34.3"

const (
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"

	releases = "https://dl.k8s.io/release"
)

var servers = []string{apiServer, controllerManager, scheduler}

// Binaries returns the folder that holds kube-apiserver,
// kube-controller-manager and kube-scheduler, installing them if need be.
// It says on progress when it has to install.
func Binaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("LAB_BIN"); dir != "" {
		if name := firstMissing(dir); name != "" {
			return "", fmt.Errorf("LAB_BIN is %s, which has no %s: add it there, or unset LAB_BIN to have it installed", dir, name)
		}
		return filepath.Abs(dir)
	}
	if path, err := exec.LookPath(apiServer); err == nil && firstMissing(filepath.Dir(path)) == "" {
		return filepath.Dir(path), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder to keep Kubernetes in (%w): set XDG_CACHE_HOME or LAB_BIN", err)
	}
	return installer{
		prefix:   filepath.Join(cache, "rejoin", "kubernetes-"+Version),
		releases: releases,
		progress: progress,
	}.install(ctx)
}

func firstMissing(dir string) string {
	for _, name := range servers {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o111 == 0 {
			return name
		}
	}
	return ""
}

type installer struct {
	prefix   string
	releases string
	progress io.Writer
}

func (in installer) bin() string { return filepath.Join(in.prefix, "bin") }

// install fills the cache once, however many labs start together.
func (in installer) install(ctx context.Context) (string, error) {
	if err := os.MkdirAll(filepath.Dir(in.prefix), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(in.prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	// The marker comes last, so an interrupted install is done again.
	marker := filepath.Join(in.prefix, "complete")
	if _, err := os.Stat(marker); err == nil && firstMissing(in.bin()) == "" {
		return in.bin(), nil
	}
	var failures []error
	for _, source := range []func(context.Context) error{in.fromConda, in.fromReleases} {
		if err := os.RemoveAll(in.prefix); err != nil {
			return "", err
		}
		err := source(ctx)
		if err == nil {
			return in.bin(), os.WriteFile(marker, nil, 0o644)
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("cannot install Kubernetes %s; set LAB_BIN to a folder with %s:\n%w",
		Version, strings.Join(servers, ", "), errors.Join(failures...))
}

func (in installer) fromConda(ctx context.Context) error {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		fmt.Fprintf(in.progress, "Installing Kubernetes %s with %s into %s\n", Version, tool, in.prefix)
		var output bytes.Buffer
		cmd := exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--prefix", in.prefix,
			"--override-channels", "--channel", "conda-forge",
			"kubernetes-server="+Version, "kubernetes-client="+Version)
		cmd.Stdout, cmd.Stderr = &output, &output
		process, err := child.Start(cmd)
		if err != nil {
			return err
		}
		if process.ExitCode() != 0 || firstMissing(in.bin()) != "" {
			return fmt.Errorf("%s failed: %s", tool, lastLines(output.Bytes()))
		}
		return nil
	}
	return errors.New("none of micromamba, mamba and conda is on PATH")
}

func (in installer) fromReleases(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return errors.New("the Kubernetes project builds its servers for Linux only")
	}
	fmt.Fprintf(in.progress, "Downloading Kubernetes %s into %s\n", Version, in.prefix)
	if err := os.MkdirAll(in.bin(), 0o755); err != nil {
		return err
	}
	for _, name := range append([]string{"kubectl"}, servers...) {
		if err := in.download(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// download makes the file executable only once its checksum is right.
func (in installer) download(ctx context.Context, name string) error {
	url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", in.releases, Version, runtime.GOARCH, name)
	var published strings.Builder
	if err := fetch(ctx, url+".sha256", &published); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(in.bin(), name))
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := errors.Join(fetch(ctx, url, io.MultiWriter(file, sum)), file.Close()); err != nil {
		return err
	}
	want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
	if got := hex.EncodeToString(sum.Sum(nil)); got != want {
		return fmt.Errorf("%s has the checksum %s, not the published %.64q", url, got, want)
	}
	return os.Chmod(file.Name(), 0o755)
}

func fetch(ctx context.Context, url string, to io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Timeout: 15 * time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	_, err = io.Copy(to, resp.Body)
	return err
}

func lastLines(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
