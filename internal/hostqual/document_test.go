package hostqual

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/internal/hostqual/hosttest"
)

var profiles = []hosttest.Profile{hosttest.AzureLinux, hosttest.Ubuntu}

func eachProfile(t *testing.T, test func(*testing.T, *hosttest.Host)) {
	for _, p := range profiles {
		t.Run(p.Name, func(t *testing.T) { test(t, hosttest.New(t, p)) })
	}
}

func inputsOf(h *hosttest.Host) Inputs {
	return Inputs{Profile: h.Name, ProfileVersion: h.Version, ContractVersion: h.Contract, Artifact: h.Artifact, Digest: h.Digest}
}

func verifyHost(t *testing.T, h *hosttest.Host) Result {
	return Verify(t.Context(), inputsOf(h), Options{Root: h.Root})
}

// verifyEdit verifies a host whose passing document has one field changed,
// and a digest and a sidecar to match.
func verifyEdit(t *testing.T, h *hosttest.Host, name string, v any) Result {
	h.Install(hosttest.Edit(t, h.Passing(t), map[string]any{name: v}))
	return verifyHost(t, h)
}

func failedFields(r Result) []string {
	var fields []string
	for _, f := range r.Failures {
		fields = append(fields, f.Field)
	}
	return fields
}

func pathOf(name string) (path string) {
	for key := range strings.SplitSeq(name, "/") {
		path = child(path, key)
	}
	return path
}

// walk visits every member of a document, with no help from the contract.
func walk(t *testing.T, document []byte, visit func(name string, v any)) {
	var descend func(prefix string, object map[string]any)
	descend = func(prefix string, object map[string]any) {
		for key, v := range object {
			visit(prefix+key, v)
			if inner, ok := v.(map[string]any); ok {
				descend(prefix+key+"/", inner)
			}
		}
	}
	var root map[string]any
	require.NoError(t, json.Unmarshal(document, &root))
	descend("", root)
}

func TestBlockedDocumentLeadsWithTheProducersReasons(t *testing.T) {
	eachProfile(t, func(t *testing.T, h *hosttest.Host) {
		h.Install(h.Blocked(t))
		for _, r := range []Result{verifyHost(t, h), VerifyDocument(inputsOf(h), Options{}, filepath.Join(h.Root, h.Artifact))} {
			assert.Equal(t, StatusFalse, r.Status)
			assert.Equal(t, ReasonFailed, r.Reason)
			require.True(t, strings.HasPrefix(r.Message, `acceptance.status: is "blocked"`), r.Message)
			for _, reason := range hosttest.BlockedReasons {
				assert.Contains(t, r.Failures[1].Problem, reason)
			}
			assert.Subset(t, failedFields(r), []string{"image.digest", "authenticity.status"})
		}
	})
}

// The producer's two examples are blocked. They fail only for what they leave
// open, which shows that the contracts have their shape and pin their values.
func TestPublicDocumentsFailOnlyForTheirGaps(t *testing.T) {
	eachProfile(t, func(t *testing.T, h *hosttest.Host) {
		file := "../../../shared/host-contract/" + strings.TrimSuffix(filepath.Base(h.Artifact), ".json") + ".blocked.json"
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("the producer's public examples are not in ../shared/host-contract, beside the checkout")
		}
		require.NoError(t, err)
		h.Install(data)
		r := VerifyDocument(inputsOf(h), Options{}, file)
		require.True(t, strings.HasPrefix(r.Message, `acceptance.status: is "blocked"`), r.Message)
		for _, f := range r.Failures[2:] { // after the status and its reasons
			assert.Regexp(t, `^is (null|false|"unavailable"),`, f.Problem, f.Field)
		}
	})
}

func TestSyntheticDocumentsPass(t *testing.T) {
	eachProfile(t, func(t *testing.T, h *hosttest.Host) {
		r := verifyHost(t, h)
		require.Equal(t, StatusTrue, r.Status, r.Message)
		for _, want := range []string{h.Digest, h.BootID, "not cryptographically verified", "fabric not checked"} {
			assert.Contains(t, r.Message, want)
		}
	})
}

// wrongValues returns values of a leaf's own type that must not pass.
func wrongValues(name string, v any) []any {
	switch v := v.(type) {
	case bool:
		return []any{!v}
	case float64:
		return []any{v - 1, v + 1}
	case string:
		if v == "synthetic" {
			return []any{"", " \t\u00a0"}
		}
		return []any{"", v + " ", "x" + v, v[:len(v)-1] + "?"}
	case []any:
		wrong := []any{append(slices.Clone(v), "")}
		if len(v) > 0 {
			wrong = append(wrong, []any{})
		}
		if name != "containerRuntime/cdiSpecDirectories" {
			for i := range v {
				wrong = append(wrong, slices.Delete(slices.Clone(v), i, i+1), append(slices.Clone(v), v[i]))
			}
		}
		return wrong
	}
	return nil
}

func TestChangingAnyFieldFailsAndNamesIt(t *testing.T) {
	eachProfile(t, func(t *testing.T, h *hosttest.Host) {
		c, err := contractFor(inputsOf(h))
		require.NoError(t, err)
		passing, leaves := h.Passing(t), 0
		refuses := func(name string, v any) {
			h.Install(hosttest.Edit(t, passing, map[string]any{name: v}))
			r := VerifyDocument(inputsOf(h), Options{Root: h.Root}, "")
			if assert.Equal(t, StatusFalse, r.Status, "%s = %#v", name, v) {
				assert.Contains(t, r.Failures[0].Field, pathOf(name), "%s = %#v", name, v)
			}
		}
		walk(t, passing, func(name string, v any) {
			refuses(name, hosttest.Absent{})
			refuses(name, []int{1})
			refuses(name+"X", v)
			if _, object := v.(map[string]any); !object {
				leaves++
			}
			if v == nil {
				return // containerRuntime.package, which may be anything
			}
			for _, wrong := range append(wrongValues(name, v), nil) {
				refuses(name, wrong)
			}
		})
		assert.Len(t, c.fields(), leaves)
	})
}

func TestFieldRules(t *testing.T) {
	az, ub := hosttest.New(t, hosttest.AzureLinux), hosttest.New(t, hosttest.Ubuntu)
	devices := func(extra string) []string {
		return []string{extra, "/dev/nvidia-caps", "/dev/nvidia-uvm", "/dev/nvidiactl", "/dev/nvidia3", "/dev/nvidia2", "/dev/nvidia1", "/dev/nvidia0"}
	}
	ub.Write("/dev/dri/card0", "")
	ub.Write("/dev/fuse", "")
	for _, tc := range []struct {
		host  *hosttest.Host
		name  string
		value any
		want  string // in the message; empty for a pass
	}{
		{az, "containerRuntime/version", "2", ""},
		{az, "toolkit/version", "1.100", ""},
		{az, "toolkit/version", "1.9.0", "toolkit.version"},
		{az, "toolkit/version", "1.19.1-1", "toolkit.version"},
		{az, "toolkit/version", "+1.18.0", "toolkit.version"},
		{az, "containerRuntime/version", "v2.0.0", "containerRuntime.version"},
		{az, "containerRuntime/version", "1.7.27", "containerRuntime.version"},
		{ub, "toolkit/version", "1.19.2", "toolkit.version"},
		{ub, "containerRuntime/version", "2.2.0", "containerRuntime.version"},
		{ub, "containerRuntime/package", "containerd.io", ""},
		{az, "containerRuntime/cdiSpecDirectories", []string{"/a", "/a"}, "cdiSpecDirectories"},
		{ub, "containerRuntime/cdiSpecDirectories", []string{"/a", "/a"}, ""},
		{ub, "imex/expectedPaths", []string{imexCtl, imexPath}, "imex.expectedPaths"},
		{ub, "acceptance/failClosedReasons", []string{"no"}, `failClosedReasons: is ["no"]`},
		{ub, "image/digest", "sha256:" + strings.Repeat("2", 64), "attestation.subjectDigest"},
		{az, "image/digest", "sha256:" + strings.Repeat("A", 64), "image.digest"},
		{ub, "prerequisites/requiredDevices", devices("/dev/dri/card0"), ""},
		{ub, "prerequisites/requiredDevices", devices("/dev/dri/card1"), "host.devices"},
		{ub, "prerequisites/requiredDevices", devices("/dev/fuse"), "host.devices"},
		{ub, "acceptance/evidence/multiNodeNvlinkClaimed", nil, "is null, want a boolean"},
		{ub, "Architecture", "arm64", "Architecture: is not a field"},
		{ub, "image.id", "synthetic", `["image.id"]: is not a field`},
		{ub, "\x1b[2J", 1, `["\x1b[2J"]: is not a field`},
	} {
		r := verifyEdit(t, tc.host, tc.name, tc.value)
		assert.Equal(t, tc.want == "", r.Status == StatusTrue, "%s = %v: %s", tc.name, tc.value, r.Message)
		assert.Contains(t, r.Message, tc.want)
	}
}
