package lab_test

import (
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
	"github.com/rejoin/rejoin/internal/lab/scenario"
)

var wholeRecovery = []lab.Step{lab.PowerLost, lab.NodeSchedulable, lab.LabelPublished, lab.DaemonReady, lab.DomainReady, lab.WorkloadReady}

// reset asks the target's BMC for a reset, and does not care for the answer.
func reset(ctx context.Context, t *testing.T, rack *lab.Rack) {
	t.Helper()
	target := rack.Target()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost,
		target.BMC.URL+"/redfish/v1/Systems/System_0/Actions/ComputerSystem.Reset", strings.NewReader(`{"ResetType": "ForceRestart"}`))
	require.NoError(t, err)
	req.SetBasicAuth(redfish.Username, rack.Config().Password)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	go func() {
		if resp, err := client.Do(req); err == nil {
			resp.Body.Close()
		}
	}()
	require.NoError(t, target.Await(ctx, lab.ResetReceived))
}

func containerID(pod *corev1.Pod) string {
	if pod == nil || len(pod.Status.ContainerStatuses) == 0 {
		return ""
	}
	return pod.Status.ContainerStatuses[0].ContainerID
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// looksHealthy is the naive check: everything reads Ready, and the label is there.
func looksHealthy(tray *lab.Tray) bool {
	node, domain := tray.Node(), tray.Domain()
	return domain != nil && domain.Status.Ready() && nodeReady(node) && len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable &&
		node.Labels[lab.LabelClique] != "" && lab.PodReady(tray.Pod(lab.DaemonPod)) && lab.PodReady(tray.Pod(lab.WorkloadPod))
}

func TestHealthyRebootTimeline(t *testing.T) {
	t.Parallel()
	ctx, rack := newRack(t, lab.RackSpec{Tenant: &lab.Tenant{}})
	target := rack.Target()
	node, daemon := target.Node(), target.Pod(lab.DaemonPod)
	boot := target.Hold(lab.Booted)

	reset(ctx, t, rack)
	require.NoError(t, target.Await(ctx, lab.PowerLost, lab.Unreachable))
	eventually(ctx, t, "the control plane doubts the daemon", func() bool { return !lab.PodReady(target.Pod(lab.DaemonPod)) })
	assert.True(t, target.Pod(lab.DaemonPod).Status.ContainerStatuses[0].Ready, "only a kubelet updates containers")
	assert.True(t, target.Domain().Status.Ready(), "only the dead daemon would update its entry")
	assert.Equal(t, rack.Clique, target.Node().Labels[lab.LabelClique])

	boot()
	require.NoError(t, target.Await(ctx, wholeRecovery...))
	eventually(ctx, t, "all reads healthy", func() bool { return looksHealthy(target) })
	after := target.Pod(lab.DaemonPod)
	assert.NotEqual(t, node.Status.NodeInfo.BootID, target.Node().Status.NodeInfo.BootID)
	assert.NotEqual(t, node.Labels[lab.LabelTimestamp], target.Node().Labels[lab.LabelTimestamp])
	assert.Equal(t, daemon.UID, after.UID)
	assert.NotEqual(t, containerID(daemon), containerID(after))
	assert.NotEqual(t, daemon.Status.PodIP, after.Status.PodIP)
	assert.EqualValues(t, 1, after.Status.ContainerStatuses[0].RestartCount)
	assert.Equal(t, map[string]int{target.Name: 1}, rack.Resets())

	r := target.Recovery()
	for _, order := range [][]time.Time{{r.Reset, r.Booted, r.Node}, {r.Booted, r.Label}, {r.Booted, r.Daemon, r.Domain}} {
		assert.True(t, !order[0].IsZero() && slices.IsSortedFunc(order, time.Time.Compare), "out of order: %+v", r)
	}
	assertWritersAreReal(ctx, t, rack)
}

func assertWritersAreReal(ctx context.Context, t *testing.T, rack *lab.Rack) {
	core, name := rack.Lab().As("test").CoreV1(), rack.Target().Name
	node, err := core.Nodes().Get(ctx, name, metav1.GetOptions{})
	require.NoError(t, err)
	var managers []string
	for _, entry := range node.ManagedFields {
		managers = append(managers, entry.Manager)
	}
	assert.Subset(t, managers, []string{"kubelet", "nfd-master", "compute-domain-kubelet-plugin"})
	assert.NotContains(t, managers, "rejoin-lab")
	events, err := core.Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=Rebooted,involvedObject.name=" + name})
	require.NoError(t, err)
	assert.Len(t, events.Items, 1)
}

func TestTheLabTellsTheRealLies(t *testing.T) {
	t.Parallel()
	for name, lie := range map[string]struct {
		recovered lab.Step
		evidence  func(*lab.Tray) string
	}{
		"daemon-stale": {lab.LabelPublished, func(tray *lab.Tray) string { return containerID(tray.Pod(lab.DaemonPod)) }},
		"label-stale":  {lab.DaemonReady, func(tray *lab.Tray) string { return tray.Node().Labels[lab.LabelTimestamp] }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := scenario.Named(name)
			s.Rack.Tenant = &lab.Tenant{}
			ctx, rack := newRack(t, s.Rack)
			target := rack.Target()
			before := lie.evidence(target)
			require.NotEmpty(t, before)

			reset(ctx, t, rack)
			require.NoError(t, target.Await(ctx, lab.PowerLost, lab.NodeSchedulable, lie.recovered, lab.WorkloadReady))
			eventually(ctx, t, "the naive check passes", func() bool { return looksHealthy(target) })
			assert.Equal(t, before, lie.evidence(target), "nothing new was produced")
		})
	}
}

func TestEveryDriverAndOwnerRecovers(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]lab.RackSpec{
		"25.3 Deployment":   {Driver: lab.Driver{Generation: lab.V25_3, KeepsCDI: true}, Tenant: &lab.Tenant{Owner: lab.Deployment}},
		"25.8 StatefulSet":  {Driver: lab.Driver{Generation: lab.V25_8, KeepsCDI: true}, Tenant: &lab.Tenant{Owner: lab.StatefulSet}},
		"25.12 Job":         {Driver: lab.Driver{Generation: lab.V25_12, KeepsCDI: true}, Tenant: &lab.Tenant{Owner: lab.Job, GPUs: true}},
		"0.4 custom owner":  {Driver: lab.Driver{Generation: lab.V0_4, NoCliques: true}, Tenant: &lab.Tenant{Owner: lab.TrainingJob}},
		"0.5 bare pods":     {Driver: lab.Driver{Publisher: lab.BothPublishers}, Tenant: &lab.Tenant{Owner: lab.BarePods}, PlainNodes: 1},
		"0.5 with same IPs": {Fault: lab.Fault{SameIPs: true}, Tenant: &lab.Tenant{AnySize: true, Unpinned: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec.Trays, spec.Timing = 2, lab.Timing{Quick: true, Recovery: time.Second}
			ctx, rack := newRack(t, spec)
			reset(ctx, t, rack)
			require.NoError(t, rack.Target().Await(ctx, wholeRecovery...))
			eventually(ctx, t, "the entry names the new daemon", func() bool {
				entry, _ := rack.Target().Domain().Status.Entry(rack.Target().Name)
				return looksHealthy(rack.Target()) && entry.IP == rack.Target().Pod(lab.DaemonPod).Status.PodIP && entry.Clique == rack.Clique
			})
		})
	}
}
