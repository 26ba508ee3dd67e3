package cluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// ClockOffset is how far a node's clock is ahead of the API server's. The
// node's Lease shows both: the kubelet writes its own time into it, and the
// server stamps that write.
func (c *Client) ClockOffset(ctx context.Context, node string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	lease, err := c.Typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	var written time.Time
	eachWrite(lease, func(write kube.Write, fields owned) {
		if fields.Spec != nil && write.At.After(written) {
			written = write.At
		}
	})
	if lease.Spec.RenewTime == nil || written.IsZero() {
		return 0, fmt.Errorf("the Lease of %s does not show its clock", node)
	}
	// The server's stamp is cut to the second, so less than that is no skew.
	offset := lease.Spec.RenewTime.Sub(written) - time.Second/2
	if offset.Abs() <= time.Second {
		return 0, nil
	}
	return offset, nil
}

func convertNode(node *corev1.Node) kube.Node {
	gpus := node.Status.Capacity["nvidia.com/gpu"]
	n := kube.Node{
		Name: node.Name, UID: string(node.UID),
		BootID: node.Status.NodeInfo.BootID, SystemUUID: node.Status.NodeInfo.SystemUUID,
		Labels: node.Labels, Annotations: node.Annotations,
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
