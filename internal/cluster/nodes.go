package cluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rejoin/rejoin/internal/kube"
)

// Node reads one node afresh.
func (c *Client) Node(ctx context.Context, name string) (_ kube.Node, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	node, err := c.Typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return kube.Node{}, false, nil
	}
	if err != nil {
		return kube.Node{}, false, err
	}
	return convertNode(node), true, nil
}

// Lease reads a node's heartbeat afresh. It shows two clocks: the kubelet
// writes its own time into it, and the server stamps that write.
func (c *Client) Lease(ctx context.Context, node string) (kube.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	lease, err := c.Typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && lease.Spec.RenewTime == nil {
		return kube.Lease{}, nil
	}
	if err != nil {
		return kube.Lease{}, err
	}
	return kube.Lease{
		RenewedAt: lease.Spec.RenewTime.Time, WrittenAt: lastOf(authoredMeta("Lease", lease).SpecWrites),
		Lasts: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 40)) * time.Second,
	}, nil
}

func convertNode(node *corev1.Node) kube.Node {
	gpus := node.Status.Capacity["nvidia.com/gpu"]
	n := kube.Node{
		Name: node.Name, UID: string(node.UID),
		BootID: node.Status.NodeInfo.BootID, SystemUUID: node.Status.NodeInfo.SystemUUID,
		Labels: node.Labels, Annotations: node.Annotations, Created: node.CreationTimestamp.Time,
		ReadyDetail:   "no Ready condition",
		Unschedulable: node.Spec.Unschedulable,
		Kernel:        node.Status.NodeInfo.KernelVersion,
		GPUs:          gpus.Value(),
		HealthChecks:  healthChecks(node),
		Writes:        nodeWrites(node),
	}
	for _, condition := range node.Status.Conditions {
		switch condition.Type {
		case corev1.NodeReady:
			n.Ready, n.ReadySince = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
			n.ReadyDetail = fmt.Sprintf("Ready=%s, %s: %s", condition.Status, condition.Reason, condition.Message)
		case corev1.NodeMemoryPressure:
			// Unlike Ready, this leaves Unknown with the kubelet's first report.
			if condition.Status != corev1.ConditionUnknown {
				n.ReportingSince = condition.LastTransitionTime.Time
			}
		case corev1.NodeDiskPressure, corev1.NodePIDPressure:
		default:
			if n.Conditions == nil {
				n.Conditions = map[string]kube.Condition{}
			}
			n.Conditions[string(condition.Type)] = kube.Condition{True: condition.Status == corev1.ConditionTrue, Message: condition.Message}
		}
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			n.Taints = append(n.Taints, kube.Taint{Key: taint.Key, Effect: string(taint.Effect)})
		}
	}
	return n
}
