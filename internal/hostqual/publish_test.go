package hostqual

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	fakecore "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
)

var longAgo = metav1.NewTime(time.Unix(1_700_000_000, 0))

func fakeNode(t *testing.T, conditions ...corev1.NodeCondition) (*Node, *clienttesting.Fake) {
	tracker := clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())
	require.NoError(t, tracker.Add(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1"},
		Status:     corev1.NodeStatus{Conditions: conditions, NodeInfo: corev1.NodeSystemInfo{BootID: "boot"}},
	}))
	fake := &clienttesting.Fake{}
	fake.AddReactor("*", "*", clienttesting.ObjectReaction(tracker))
	return &Node{name: "n1", client: &fakecore.FakeCoreV1{Fake: fake}}, fake
}

func TestPublishTouchesItsConditionAlone(t *testing.T) {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Message: "kubelet"}
	stale := corev1.NodeCondition{Type: Condition, Status: corev1.ConditionTrue, Message: "last boot", LastTransitionTime: longAgo}
	node, fake := fakeNode(t, ready, stale)
	publish := func(r Result) corev1.NodeCondition {
		fake.ClearActions()
		require.NoError(t, node.Publish(t.Context(), r))
		require.Len(t, fake.Actions(), 2, "one read and one patch")
		patch := fake.Actions()[1].(clienttesting.PatchActionImpl)
		assert.Equal(t, "status", patch.Subresource)
		assert.Equal(t, "rejoin", patch.PatchOptions.FieldManager)

		got, err := node.client.Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "boot", got.Status.NodeInfo.BootID)
		require.Len(t, got.Status.Conditions, 2)
		assert.Equal(t, ready, got.Status.Conditions[0])
		return got.Status.Conditions[1]
	}

	pass := qualified(Inputs{Digest: "sha256:d"}, "boot", "")
	got := publish(pass)
	assert.Equal(t, pass.Message, got.Message)
	assert.Equal(t, "HostQualified", got.Reason)
	assert.True(t, got.LastTransitionTime.Equal(&longAgo), "the status did not change")

	got = publish(unqualified([]Failure{{"host.kernel", strings.Repeat("é", 9000)}}))
	assert.Equal(t, corev1.ConditionFalse, got.Status)
	assert.Equal(t, "HostQualificationFailed", got.Reason)
	assert.Less(t, len(got.Message), 2100)
	assert.True(t, got.LastTransitionTime.After(longAgo.Time))

	assert.Error(t, node.Publish(t.Context(), documentOnly(Inputs{})))
}

func TestAwait(t *testing.T) {
	nodes := corev1.Resource("nodes")
	for name, tc := range map[string]struct {
		first error // the answer to the first read
		limit time.Duration
		want  string
	}{
		"registers late": {apierrors.NewNotFound(nodes, "n1"), time.Hour, ""},
		"server away":    {errors.New("connection refused"), time.Hour, ""},
		"out of time":    {apierrors.NewNotFound(nodes, "n1"), 0, "was not seen within"},
		"forbidden":      {apierrors.NewForbidden(nodes, "n1", errors.New("another node")), time.Hour, "may not read node n1"},
	} {
		node, fake := fakeNode(t)
		reads := 0
		fake.PrependReactor("get", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			reads++
			return reads == 1, nil, tc.first
		})
		if err := node.Await(t.Context(), tc.limit); tc.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, tc.want, name)
		}
	}
}
