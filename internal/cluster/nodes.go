package cluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/judge"
)

const qualificationCondition = "NVIDIAIMEXPrepared"

// Node reads one node afresh.
func (c *Client) Node(ctx context.Context, name string) (_ judge.Node, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	node, err := c.Typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return judge.Node{}, false, nil
	}
	if err != nil {
		return judge.Node{}, false, err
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
	eachWrite(lease, func(write judge.Write, fields owned) {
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

func convertNode(node *corev1.Node) judge.Node {
	gpus := node.Status.Capacity["nvidia.com/gpu"]
	n := judge.Node{
		Name: node.Name, UID: string(node.UID),
		BootID: node.Status.NodeInfo.BootID, SystemUUID: node.Status.NodeInfo.SystemUUID,
		Labels: node.Labels, Annotations: node.Annotations,
		ReadyDetail:   "no Ready condition",
		Unschedulable: node.Spec.Unschedulable,
		Kernel:        node.Status.NodeInfo.KernelVersion,
		GPUs:          gpus.Value(),
		Checks:        healthChecks(node),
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
		case qualificationCondition:
			n.Qualification = judge.Condition{True: condition.Status == corev1.ConditionTrue, Message: condition.Message}
		}
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			n.Taints = append(n.Taints, judge.Taint{Key: taint.Key, Effect: string(taint.Effect)})
		}
	}
	return n
}
