package lab_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rejoin/rejoin/internal/lab"
)

const (
	probeDomain = `
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata: {name: probe}
spec: {numNodes: 2, channel: {resourceClaimTemplate: {name: probe-channel}}}`

	probePods = `
metadata: {name: probe}
spec:
  selector: {matchLabels: {app: probe}}
  template:
    metadata: {labels: {app: probe}}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchFields: [{key: metadata.name, operator: In, values: [%s]}]
            - matchFields: [{key: metadata.name, operator: In, values: [%s]}]
      resourceClaims: [{name: channel, resourceClaimTemplateName: probe-channel}]
      containers: [{name: hold, image: any, resources: {claims: [{name: channel}]}}]`
)

func TestProbeFormsAndGoesWhileAMemberIsDead(t *testing.T) {
	t.Parallel()
	ctx, rack := newRack(t, lab.RackSpec{Fault: lab.Fault{OnReset: lab.StaysDown}})
	client, target, peer := rack.Lab().As("test"), rack.Target(), rack.Trays[1]
	domains, sets := client.Dynamic.Resource(lab.Domains).Namespace(rack.Namespace), client.AppsV1().DaemonSets(rack.Namespace)
	var domain unstructured.Unstructured
	var set appsv1.DaemonSet
	require.NoError(t, yaml.Unmarshal([]byte(probeDomain), &domain))
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, probePods, target.Name, peer.Name), &set))
	_, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: rack.Namespace}}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = domains.Create(ctx, &domain, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = sets.Create(ctx, &set, metav1.CreateOptions{})
	require.NoError(t, err)
	eventually(ctx, t, "the probe is ready", func() bool { return looksHealthy(target) && looksHealthy(peer) })
	assert.Nil(t, rack.Trays[2].Pod(lab.DaemonPod), "a tray outside the domain runs no daemon")

	stranded := target.Pod(lab.WorkloadPod)
	reset(ctx, t, rack)
	require.NoError(t, target.Await(ctx, lab.PowerLost))
	require.NoError(t, sets.Delete(ctx, set.Name, metav1.DeleteOptions{}))
	eventually(ctx, t, "the live peer has let go", func() bool { return peer.Domain() == nil && target.Pod(lab.WorkloadPod) == nil })
	pod, err := client.CoreV1().Pods(rack.Namespace).Get(ctx, stranded.Name, metav1.GetOptions{})
	require.NoError(t, err, "a dead kubelet finishes no deletion")
	assert.NotNil(t, pod.DeletionTimestamp)

	require.NoError(t, domains.Delete(ctx, domain.GetName(), metav1.DeleteOptions{}))
	eventually(ctx, t, "the domain and its label are gone", func() bool {
		list, err := domains.List(ctx, metav1.ListOptions{})
		return err == nil && len(list.Items) == 0 && target.Node().Labels[lab.LabelDomain] == ""
	})
}
