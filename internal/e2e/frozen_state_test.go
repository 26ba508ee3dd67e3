package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	namespacepb "go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rejoin/rejoin/internal/frozen"
	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// A frozen state folder outlives its lab, so its runs stop where the cluster
// holds nothing of theirs: planned, and about to take their lock. Nothing in it
// has a deadline before this.
const farAhead = "2099-01-01T00:00:00Z"

// frozenSite is the cluster that a frozen state folder knows.
type frozenSite struct {
	*bench                     // its own rack has had a run and a window, which have ended
	single, campaign *lab.Rack // a run on one node is in flight in the first, a campaign in the second
}

func newFrozenSite(t *testing.T) frozenSite {
	t.Helper()
	l := privateLab(t)
	require.NoError(t, l.SetClusterUID(t.Context(), "c1000000-0000-4000-8000-000000000000"))
	b := newBenchIn(t, l, briskRack)
	single, err := b.AddNeighbourOnFabric(b.ctx, briskRack, "fa000000-0000-4000-8000-000000000002")
	require.NoError(t, err)
	campaign, err := b.AddNeighbourOnFabric(b.ctx, threeBriskTrays, "fa000000-0000-4000-8000-000000000003")
	require.NoError(t, err)
	b.config = b.Config()
	return frozenSite{b, single, campaign}
}

func frozenState(commit string) string { return filepath.Join("testdata", commit, "state.tar.gz") }

func TestRunsInAFrozenStateFolderFinish(t *testing.T) {
	t.Parallel()
	for _, commit := range releases(t) {
		t.Run(commit, func(t *testing.T) {
			s := newFrozenSite(t)
			s.thaw(frozenState(commit))
			saved := filesIn(t, filepath.Join(s.stateDir(), "reports"))
			require.Len(t, saved, 2)
			for path, text := range saved {
				shown := s.run("report", strings.TrimSuffix(filepath.Base(path), ".json"), "-o", "json")
				assert.Empty(t, frozen.Changes([]byte(text), []byte(shown.stdout)), "the report of a run that had ended")
			}

			runID, campaignID := s.stalled("CertifyNode"), s.stalled("QualifyFleet")
			so, _ := s.statusOf(campaignID)
			so.assertFates(t, s.campaign.Trays, "pass", "not_run still_running", "not_run still_running")

			// Repeating a command finds its run.
			run, campaign := s.startCertify(s.single.Target().Name), s.startQualify("--rack", s.campaign.Name)
			got, fleet := run.wait().report(), campaign.wait().fleet()
			assert.Equal(t, runID+" pass", got.RunID+" "+got.Verdict, got.Message)
			assert.Equal(t, campaignID+" pass", fleet.RunID+" "+fleet.Verdict, fleet.Message)
			fleet.assertFates(t, s.campaign.Trays, "pass", "pass", "pass")
			s.assertResets(s.single.Target(), s.campaign.Trays[1], s.campaign.Trays[2]) // The release has reset the first tray.
			s.assertNothingLeft()
		})
	}
}

// stalled is the ID of the one unfinished run of a type.
func (b *bench) stalled(workflow string) string {
	b.t.Helper()
	var listed struct {
		Runs []struct {
			ID          string `json:"run_id"`
			Type, State string
		}
	}
	b.run("status", "-o", "json").decode(&listed)
	var ids []string
	for _, run := range listed.Runs {
		if run.Type == workflow && run.State == "stalled" {
			ids = append(ids, run.ID)
		}
	}
	require.Len(b.t, ids, 1, "%+v", listed)
	return ids[0]
}

func TestRecordStateFolder(t *testing.T) {
	recordedBinary(t)
	skipIfRecorded(t, frozenState(*recordedCommit))
	s := newFrozenSite(t)
	s.program = recordedBinary(t)
	s.config.Extra["state_dir"] = anonymousDir + lab.StateDir // The database holds its own path.

	service := s.startService()
	_, err := s.console().WorkflowService().UpdateNamespace(s.ctx, &workflowservice.UpdateNamespaceRequest{
		Namespace: "default", Config: &namespacepb.NamespaceConfig{WorkflowExecutionRetentionTtl: durationpb.New(75 * 365 * 24 * time.Hour)},
	})
	require.NoError(t, err)
	service.Signal(syscall.SIGTERM)
	service.wait()

	require.Equal(t, "pass", s.certify().Verdict)
	require.Zero(t, s.run("maintain", "--rack", s.Name, "--", "true").code)

	proxy := s.proxy(controlplane.Hidden{})
	killWhenLocking := func(start func() *process) {
		h := locking.arm(s.bench, proxy)
		p := start()
		h.reach(p)
		p.Kill()
	}
	campaign := s.pauseAfter(s.campaign.Trays[0], "--rack", s.campaign.Name, "--until", farAhead)
	campaign.Kill()
	killWhenLocking(func() *process { return s.start("resume", campaign.announcedRun()) })
	killWhenLocking(func() *process { return s.startCertify(s.single.Target().Name, "--until", farAhead) })

	// A command that ends by itself also folds the write-ahead log into the database.
	s.stalled("CertifyNode")
	s.stalled("QualifyFleet")
	s.assertResets(s.Target(), s.campaign.Trays[0])
	require.False(t, t.Failed())
	for _, text := range filesIn(t, s.stateDir()) {
		s.requireAnonymous(text)
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(s.stateDir())), archive.Close()))
	require.NoError(t, frozen.Write(frozenState(*recordedCommit), packed.Bytes()))
}

// thaw makes the bench's state folder a copy of a frozen one.
func (b *bench) thaw(path string) {
	b.t.Helper()
	packed, err := frozen.Read(path)
	require.NoError(b.t, err)
	for archive := tar.NewReader(bytes.NewReader(packed)); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(b.t, err)
		if entry.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(archive)
			require.NoError(b.t, err)
			b.putInState(entry.Name, content)
		}
	}
}

func (b *bench) putInState(name string, content []byte) {
	b.t.Helper()
	path := filepath.Join(b.stateDir(), name)
	require.NoError(b.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(b.t, os.WriteFile(path, content, 0o600))
}
