package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

const (
	leaseNamespace = "rejoin"
	ourObjects     = "app.kubernetes.io/managed-by=rejoin"
)

// play runs a scenario from start to end and checks all that every scenario promises.
func play(t *testing.T, s scenario.Scenario) (*bench, report) {
	t.Helper()
	b := stage(t, s)
	got := b.certify(s.Args(b.Rack)...)
	b.assertOutcome(got, s.Want)
	return b, got
}

// assertOutcome checks the target's report, every BMC's count and the clean-up.
func (b *bench) assertOutcome(got report, want scenario.Outcome) {
	t := b.t
	t.Helper()
	assert.Equal(t, want.Verdict, got.Verdict, got.Message)
	assert.Equal(t, want.Reason, got.Reason, got.Message)
	assert.Equal(t, want.Verdict == "pass", got.Success)
	assert.Equal(t, b.Target().Name, got.NodeID)
	assert.Contains(t, got.Message, want.Mentions)
	assert.Equal(t, want.Reason == "intervention", got.PostReboot.InterventionRequired)
	assert.Equal(t, want.Reason == "intervention", len(got.Interventions) > 0, "interventions: %v", got.Interventions)
	if want.Warning != "" {
		assert.Contains(t, got.warningCodes(), want.Warning)
	}
	if want.Publisher != "" {
		assert.Equal(t, want.Publisher, got.CliquePublisher)
	}
	if want.Check != "" {
		assert.Equal(t, "fail", got.statuses()[want.Check], "the check %s", want.Check)
	}
	if !want.AnyStages {
		assertStages(t, got, want)
	}
	b.assertResets(slices.Repeat([]*lab.Tray{b.Target()}, want.Resets)...)
	b.assertNothingLeft()
}

func assertStages(t *testing.T, got report, want scenario.Outcome) {
	t.Helper()
	for name, contract := range map[string]bool{
		"reboot_confirmed":         got.RebootConfirmed,
		"node_registered":          got.PostReboot.NodeRegistered,
		"clique_label_republished": got.PostReboot.CliqueLabelRepublished,
		"daemon_rescheduled":       got.PostReboot.DaemonRescheduled,
		"domain_ready":             got.PostReboot.DomainReady,
	} {
		met, stage := want.Resets > 0 && !slices.Contains(want.Unmet, name), got.Stages[name]
		assert.Equal(t, met, contract, "%s: %s", name, stage.Evidence)
		assert.Equal(t, met, stage.Passed, "stages.%s.passed", name)
		assert.Equal(t, met, stage.At != nil, "stages.%s.at", name)
	}
	if len(want.Unmet) > 0 {
		assert.Equal(t, want.Unmet[0], got.FailedStage)
	}
}

// assertResets checks every BMC of the bench: one reset for each mention of a tray, and no others.
func (b *bench) assertResets(trays ...*lab.Tray) {
	b.t.Helper()
	want := map[string]int{}
	for _, tray := range trays {
		want[tray.Name]++
	}
	assert.Equal(b.t, want, b.Resets(), "reset requests by BMC")
}

// assertTimes compares each passed stage's time with the tray's true one.
func (b *bench) assertTimes(got report, tray *lab.Tray, within time.Duration) {
	t, truth := b.t, tray.Recovery()
	t.Helper()
	require.NotNil(t, got.RebootRequestedAt)
	assert.WithinDuration(t, truth.Reset, *got.RebootRequestedAt, within, "reboot_requested_at")
	for name, want := range map[string]time.Time{
		"reboot_confirmed": truth.Booted, "node_registered": truth.Node, "clique_label_republished": truth.Label,
		"daemon_rescheduled": truth.Daemon, "domain_ready": truth.Domain,
	} {
		if stage := got.Stages[name]; stage.Passed && assert.NotNil(t, stage.At, name) {
			assert.WithinDuration(t, want, *stage.At, within, name)
			assert.InDelta(t, stage.At.Sub(*got.RebootRequestedAt).Seconds(), stage.ElapsedSeconds, 0.1, name)
		}
	}
}

// assertNothingLeft allows only the namespace and the reboot record to remain.
func (b *bench) assertNothingLeft() {
	b.t.Helper()
	assert.Empty(b.t, b.leftovers(), "left in the cluster")
}

// leftovers names the probes, locks and marks on nodes that rejoin has in the bench's racks.
func (b *bench) leftovers() (names []string) {
	b.t.Helper()
	client := b.Lab().As("test")
	for _, resource := range []schema.GroupVersionResource{
		lab.Domains, {Group: "apps", Version: "v1", Resource: "daemonsets"}, {Version: "v1", Resource: "pods"},
	} {
		list, err := client.Dynamic.Resource(resource).Namespace(b.Namespace).List(b.ctx, metav1.ListOptions{LabelSelector: ourObjects})
		require.NoError(b.t, err)
		for _, item := range list.Items {
			names = append(names, resource.Resource+"/"+item.GetName())
		}
	}
	for _, lock := range b.leases("lock") {
		names = append(names, "lock/"+lock.Name)
	}
	for _, tray := range b.Nodes() {
		node, err := client.CoreV1().Nodes().Get(b.ctx, tray.Name, metav1.GetOptions{})
		require.NoError(b.t, err)
		for _, entry := range node.ManagedFields {
			if entry.Manager == "rejoin" && entry.Subresource == "" {
				names = append(names, fmt.Sprintf("nodes/%s %s", node.Name, entry.FieldsV1))
			}
		}
	}
	return names
}

// leases lists rejoin's Leases of a kind, "lock" or "record", for the bench's racks.
func (b *bench) leases(kind string) (leases []coordinationv1.Lease) {
	b.t.Helper()
	for _, rack := range b.Racks() {
		list, err := b.Lab().As("test").CoordinationV1().Leases(leaseNamespace).List(b.ctx,
			metav1.ListOptions{LabelSelector: "rejoin/kind=" + kind + ",rejoin/clique=" + rack.Clique})
		require.NoError(b.t, err)
		leases = append(leases, list.Items...)
	}
	return leases
}
