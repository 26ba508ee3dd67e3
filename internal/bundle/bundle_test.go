package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/frozen"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/redact"
)

type opened struct {
	Manifest
	top   string
	files map[string]string
}

// unpack also holds the manifest against the files.
func unpack(t *testing.T, b Bundle) opened {
	t.Helper()
	var packed bytes.Buffer
	manifest, err := b.Write(&packed)
	require.NoError(t, err)
	require.True(t, Is(bytes.NewReader(packed.Bytes())))
	zipped, err := gzip.NewReader(&packed)
	require.NoError(t, err)
	got := opened{Manifest: manifest, files: map[string]string{}}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		top, name, _ := strings.Cut(header.Name, "/")
		require.True(t, filepath.IsLocal(name) && (got.top == "" || got.top == top), header.Name)
		require.NotContains(t, got.files, name)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		got.top, got.files[name] = top, string(content)
	}
	require.NoError(t, json.Unmarshal([]byte(got.files["manifest.json"]), &got.Manifest))
	listed := []string{"manifest.json"}
	for _, f := range got.Files {
		if f.SHA256 != "" {
			listed = append(listed, f.Path)
			require.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(got.files[f.Path]))), f.SHA256, f.Path)
		}
	}
	require.ElementsMatch(t, listed, slices.Collect(maps.Keys(got.files)))
	return got
}

func (o opened) everything() string { return strings.ToLower(fmt.Sprint(o.top, o.files)) }

func failed(node string) api.Report {
	r := api.NewReport("certify-"+node+"-20261225T020000Z", node)
	r.Verdict, r.Reason, r.Message, r.Rack = api.Fail, api.RebootNotConfirmed, node+" did not come back", "hall-b7"
	r.RebootRequestedAt = api.At(time.Date(2026, 12, 25, 2, 0, 0, 0, time.UTC))
	r.Evidence.Kept, r.Evidence.KeptOn, r.Evidence.Cluster.UID = "kept", "bastion-3", "0a1b2c3d-0000-4000-8000-00000000c1c1"
	return r
}

func keeping(exhibits ...evidence.Exhibit) func(string) (evidence.Case, error) {
	return func(string) (evidence.Case, error) { return evidence.Case{Exhibits: exhibits}, nil }
}

func logOf(text string) evidence.Exhibit {
	return evidence.Exhibit{Path: "logs/pod/daemon.log", Status: evidence.OK, Text: text}
}

func TestWhatWasNotReadIsALineOfTheManifest(t *testing.T) {
	got := unpack(t, Bundle{Report: new(failed("n1")), Open: keeping(
		evidence.Exhibit{Path: "logs/pod/daemon.log", Status: evidence.Forbidden, Detail: "no pods/log"},
		evidence.Exhibit{Path: "logs/pod/quiet.log", Status: evidence.OK},
		evidence.Exhibit{Path: "../../cluster/after/nodes.yaml", Status: evidence.OK, Text: `[{"kind":"Node"}]`},
	)})
	assert.Contains(t, got.Files, File{Path: "logs/pod/daemon.log", Status: evidence.Forbidden, Detail: "no pods/log"})
	assert.Contains(t, got.files["README.md"], "`logs/pod/daemon.log`, `forbidden`: `no pods/log`")
	assert.Contains(t, got.files, "logs/pod/quiet.log")
	assert.Equal(t, "- kind: Node\n", got.files["cluster/after/nodes.yaml"])
}

func TestEvidenceOfAnotherWorker(t *testing.T) {
	got := unpack(t, Bundle{Report: new(failed("n1")), Open: func(string) (evidence.Case, error) { return evidence.Case{}, fs.ErrNotExist }})
	assert.Contains(t, got.files["README.md"], "another worker has them")
	assert.Len(t, got.Elsewhere, 1)
}

func TestEveryReleasedReportGivesABundle(t *testing.T) {
	files, err := filepath.Glob("../e2e/testdata/*/reports/*/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := frozen.Read(file)
		require.NoError(t, err)
		var b Bundle
		require.NoError(t, json.Unmarshal(text, &b.Report), file)
		if b.Report.Schema == api.WindowSchema {
			continue
		} else if b.Report.Schema == api.CampaignSchema {
			b.Report = nil
			require.NoError(t, json.Unmarshal(text, &b.Campaign))
		}
		assert.Empty(t, frozen.Changes(text, []byte(unpack(t, b).files["report.json"])), file)

		b.Anonymize = true
		all := unpack(t, b).everything()
		assert.NotContains(t, all, "127.0.0.1", file)
		for _, tray := range b.Trays() {
			for _, member := range tray.Evidence.Members {
				assert.NotContains(t, all, member, file)
			}
		}
	}
}

func TestCampaignHasAFolderForEachTrayThatDidNotPass(t *testing.T) {
	text, err := frozen.Read(first(t, "../e2e/testdata/*/reports/campaign-pass/qualify*.json.gz"))
	require.NoError(t, err)
	var c api.Campaign
	require.NoError(t, json.Unmarshal(text, &c))
	c.Nodes = append(c.Nodes[:1], failed("n2"), failed("n3"))

	got := unpack(t, Bundle{Campaign: &c, Open: keeping(logOf("cause"))})
	assert.Equal(t, "cause", got.files["trays/n3/logs/pod/daemon.log"])
	assert.Contains(t, got.files["trays/n2/hardware.md"], "Of 2 other trays in its campaign, 1 ended the same way.")
	assert.NotContains(t, got.files, "trays/"+c.Nodes[0].NodeID+"/report.json")

	one := unpack(t, Bundle{Campaign: &c, Report: &c.Nodes[1], Open: keeping(logOf("cause"))})
	assert.Equal(t, "cause", one.files["logs/pod/daemon.log"])
	assert.NotContains(t, one.everything(), "n3")
}

func first(t *testing.T, pattern string) string {
	files, _ := filepath.Glob(pattern)
	require.NotEmpty(t, files)
	return files[0]
}

func TestSecretsAreTakenOutOnceMore(t *testing.T) {
	const password = `c0rrect"horse<battery`
	encoded := base64.StdEncoding.EncodeToString([]byte("as root:" + password))
	inJSON, _ := json.Marshal([]string{password, encoded})
	r := failed("n1")
	r.Diagnoses = []api.Diagnosis{{Events: []string{"Failed: " + password, encoded}}}
	got := unpack(t, Bundle{
		Report: &r, Secrets: redact.Secrets{Certain: []string{password}}, Settings: map[string]string{"bmc.username": "operator7", "links": "auto"},
		Open: keeping(logOf(password+"\n"+encoded), evidence.Exhibit{Path: "bmc/events-host.json", Status: evidence.OK, Text: string(inJSON)}),
	})
	for _, part := range []string{"c0rrect", "battery", encoded[12:24], "operator7"} {
		assert.NotContains(t, got.everything(), strings.ToLower(part))
	}
	assert.JSONEq(t, `["[redacted]", "[redacted]"]`, got.files["bmc/events-host.json"])
	assert.Equal(t, "links: auto\n", got.files["config.yaml"])
}

func TestAnonymize(t *testing.T) {
	r := failed("gb-07.hall.acme.zz")
	r.StartedBy, r.Note, r.Message = "mwangi", "for Initech", "pod vision/llm-0 is on gb-07, which has the serial SN77001"
	e := &r.Evidence
	e.Members, e.Cluster.Context, e.Cluster.Server, e.BMC.Address = []string{r.NodeID, "gb-08"}, "prod-east", "https://kapi:6443", "https://bmc7"
	e.Hardware = api.Hardware{Serials: map[string]string{"tray": "1643024000315"}, Firmware: map[string]string{"BMC": "7.1.0.9", "GPU": "97.00.6C.00.03"}}
	e.Versions.DriverImage = "images:5000/nvidia/driver:v0.5.0"
	private := []string{
		"GB-07", "gb-08", "acme", "mwangi", "prod-east", "kapi", "bmc7", "1643024000315", "SN77001", "bastion-3", "hall-b7", "vision", "llm-0", "gb-99",
		"10.4.0.17", "fd00:12::a", "a4:b2:01:c3:d4:e5", "GPU-5c89852c-d268-c3f3-1b07-005d5ae1dc3f", "vault.hooli.com", "eve@hooli.de", "system-9", "zone-x1",
	}
	b := Bundle{Report: &r, Anonymize: true, Inventory: []inventory.Entry{{Node: "gb-99", Rack: "b2"}}, Open: keeping(
		logOf("gb-08 at 10.4.0.17:50000, main.go:12 12:30:45 0000:01:00.0 nvidia.com/gpu.clique gb-080\n"+strings.ReplaceAll(strings.Join(private, " "), "acme", "hall.acme.zz")),
		evidence.Exhibit{Path: "cluster/after/pods.yaml", Status: evidence.OK, Text: `[{"spec":{"nodeName":"system-9"}}]`},
		evidence.Exhibit{Path: "cluster/after/nodes.yaml", Status: evidence.OK, Text: `[{"metadata":{"labels":{"topology.kubernetes.io/zone":"zone-x1"}}}]`},
	)}
	got := unpack(t, b)
	for _, name := range append(private, "Initech", "images:5000", "c3:d4", e.Cluster.UID) {
		assert.NotContains(t, strings.ReplaceAll(got.everything(), "gb-080", ""), strings.ToLower(name))
	}
	var report api.Report
	require.NoError(t, json.Unmarshal([]byte(got.files["report.json"]), &report))
	assert.Equal(t, e.Hardware.Firmware, report.Evidence.Hardware.Firmware)
	assert.Equal(t, api.RebootNotConfirmed, report.Reason)
	assert.Contains(t, report.Message, " is on "+report.NodeID+",", "a short name has its long one's alias")
	assert.Regexp(t, "^"+report.Evidence.Members[1]+` at address-\w+:50000, main.go:12 12:30:45 0000:01:00.0 nvidia.com/gpu.clique gb-080\n`, got.files["logs/pod/daemon.log"])
	assert.Equal(t, got.files["report.json"], unpack(t, b).files["report.json"], "in another bundle of the cluster")

	assert.Equal(t, got.top+".tar.gz", b.Name())

	e.BMC = api.BMC{Method: "command", Address: "/home/okafor/bin/reboot-tray"}
	b.Settings, b.Open = map[string]string{"probe.image_pull_secrets": "umbrella-pull"}, keeping(logOf(`msg="nodes:\ngb-08"`))
	assert.NotRegexp(t, "okafor|umbrella|gb-08", unpack(t, b).everything())

	e.Cluster.UID = "another"
	assert.NotContains(t, unpack(t, b).everything(), report.NodeID)
}

func TestTextStaysTextInAPage(t *testing.T) {
	r := failed("n1")
	r.RunID, r.Message = "../a b", "``` <img src=x>\n# Heading \x1b[2J"
	got := unpack(t, Bundle{Report: &r, Open: keeping(
		evidence.Exhibit{Path: "bmc/events-host.json", Status: evidence.OK, Text: `{"entries":[{"Id":"1","Message":"\n` + "```" + `"}]}`},
	)})
	assert.Equal(t, "rejoin-.._a_b-n1", got.top)
	assert.Contains(t, got.files["issue.md"], "```` ``` <img src=x>\\n# Heading \\x1b[2J ````")
	assert.Contains(t, got.files["hardware.md"], "````text\nhost 1 \\n```\n````")
}
