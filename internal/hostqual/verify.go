// Package hostqual decides whether a host meets one exact host contract: a
// document that an image producer wrote, pinned by the operator's digest, and
// the live facts that go with it.
//
// [Verify] only reads. It never installs or repairs, never guesses a contract
// from the OS and never tries another. A fact that cannot be read is a
// failure. A pass says nothing about ComputeDomains or the multi-node fabric,
// and takes the document's attestation on the producer's word.
package hostqual

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxDocument   = 64 << 10
	maxSidecar    = 1 << 10
	retryInterval = 2 * time.Second
)

// Options say where the host is and what is known of its cluster.
type Options struct {
	// Root is where the host's root is mounted. Empty means this machine.
	Root string
	// KubernetesVersion is the version of the cluster that the host joins.
	// If it is empty, the result says that it was not checked.
	KubernetesVersion string
	// RetryFor is how long the live facts may take to become right, as on a
	// host that is still booting. A bad document is final at once.
	RetryFor time.Duration
}

// Verify checks the contract's document and the live facts of a host. It reads
// nothing unless the inputs name a known contract, and runs nothing unless the
// document has the operator's digest.
func Verify(ctx context.Context, in Inputs, opts Options) Result {
	return verify(ctx, in, opts, mounted(opts.Root))
}

func verify(ctx context.Context, in Inputs, opts Options, h host) Result {
	c, doc, err := load(in, opts, h, in.Artifact)
	if err != nil {
		return refused(err)
	}
	final := c.checkDocument(doc)
	for deadline := time.Now().Add(opts.RetryFor); ; {
		bootID, live := c.checkHost(ctx, h, doc)
		failures := slices.Concat(final, live)
		if len(failures) == 0 {
			return qualified(in, bootID, opts.KubernetesVersion)
		}
		if len(final) > 0 || !pause(ctx, min(retryInterval, time.Until(deadline))) {
			return unqualified(failures)
		}
	}
}

// VerifyDocument checks a document and its sidecar away from their host, so
// its best result is [StatusUnknown]. It reads file or, if that is empty, the
// contract's artifact under opts.Root.
func VerifyDocument(in Inputs, opts Options, file string) Result {
	h, name := mounted(opts.Root), in.Artifact
	if file != "" {
		absolute, err := filepath.Abs(file)
		if err != nil {
			return refused(err)
		}
		h, name = mounted("/"), absolute
	}
	c, doc, err := load(in, opts, h, name)
	if err != nil {
		return refused(err)
	}
	if failures := c.checkDocument(doc); len(failures) > 0 {
		return unqualified(failures)
	}
	return documentOnly(in)
}

// load makes the checks whose failure stops all others.
func load(in Inputs, opts Options, h host, name string) (contract, document, error) {
	c, err := contractFor(in)
	if err := cmp.Or(err, checkKubernetes(opts.KubernetesVersion)); err != nil {
		return c, nil, err
	}
	doc, err := c.readPinned(h, name, in.Digest)
	return c, doc, err
}

// readPinned reads a document and proves that it is the one the operator pinned.
func (c contract) readPinned(h host, name, digest string) (document, error) {
	data, err := h.read(name, maxDocument)
	if err != nil {
		return nil, failure("artifact", "%v", err)
	}
	doc, err := c.decode(data)
	if err != nil {
		return nil, err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(data))
	sidecar, err := h.read(name+".sha256", maxSidecar)
	if err != nil {
		return nil, failure("sidecar", "%v", err)
	}
	if want := sum + "  " + path.Base(name) + "\n"; string(sidecar) != want {
		return nil, failure("sidecar", "holds %s, want %s", quote(string(sidecar)), quote(want))
	}
	if got := "sha256:" + sum; got != digest {
		return nil, failure("digest", "the document hashes to %s, not to the configured %s", got, digest)
	}
	return doc, nil
}

// checkKubernetes accepts an empty version, which [qualified] then reports as
// not checked.
func checkKubernetes(version string) error {
	const minimum = "1.34.2"
	if version == "" {
		return nil
	}
	core := strings.TrimPrefix(version, "v")
	if i := strings.IndexAny(core, "-+"); i >= 0 {
		core = core[:i]
	}
	if strings.Count(core, ".") != 2 || !versionAtLeast(core, minimum) {
		return failure("kubernetes.version", "is %s, want %s or newer, in three parts", quote(version), minimum)
	}
	return nil
}

// pause waits for d, and reports whether there is reason to go on.
func pause(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// refused is the result of a check that stops all those after it.
func refused(err error) Result {
	f, ok := errors.AsType[Failure](err)
	if !ok {
		f = failure("artifact", "%v", err)
	}
	return unqualified([]Failure{f})
}
