package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

const (
	resourceGPU corev1.ResourceName = "nvidia.com/gpu"

	gpusPerTray = 4
	kernel      = "6.8.0-1028-nvidia-64k"
)

// syncNode registers the Node and corrects its status. It reports whether the
// API shows this boot, which must come before anything that the boot produces.
func (h *host) syncNode(ctx context.Context) (reported bool, err error) {
	node := h.Node()
	if node == nil {
		return false, h.register(ctx)
	}
	if node.UID != h.nodeUID {
		h.nodeUID, h.applied = node.UID, nil
	}
	if err := h.reportStatus(ctx, node, h.readiness(node)); err != nil || node.Status.NodeInfo.BootID != h.bootID {
		return false, err
	}
	if h.staleSlices {
		if err := h.deleteSlices(ctx, byKubelet); err != nil {
			return false, err
		}
		h.staleSlices = false
	}
	return true, nil
}

func (h *host) register(ctx context.Context) error {
	node := newNode(h.Name, h.labels)
	if h.fault.Unselected {
		delete(node.Labels, LabelDriver)
	}
	node.Status = h.nodeStatus(node.Status, notReady("container runtime status check may not have completed yet"))
	sent := time.Now()
	_, err := h.lab.As(byKubelet).CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err == nil {
		h.truth.note(Registered, sent)
		h.truth.note(Booted, sent)
	}
	return created(node, err)
}

func newNode(name string, labels map[string]string) *corev1.Node {
	all := map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64"}
	maps.Copy(all, labels)
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all}}
}

var kubeletReady = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"}

func notReady(why string) corev1.NodeCondition {
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady", Message: why}
}

// readiness shows no dip at all after a quick reboot.
func (h *host) readiness(node *corev1.Node) corev1.NodeCondition {
	wasReady := readyStatus(node) == corev1.ConditionTrue
	switch {
	case h.fault.NeverReady, h.held(NodeReady) && (!wasReady || node.Status.NodeInfo.BootID != h.bootID):
		return notReady(cmp.Or(h.fault.WhyNotReady, "container runtime network not ready: cni plugin not initialized"))
	case !wasReady && !h.recovered(nodeReadyAt):
		return notReady("container runtime status check may not have completed yet")
	default:
		return kubeletReady
	}
}

func (h *host) reportShutdown(ctx context.Context) error {
	node, err := h.lab.As(byKubelet).CoreV1().Nodes().Get(ctx, h.Name, metav1.GetOptions{})
	if err != nil {
		return unlessGone(err)
	}
	return h.reportStatus(ctx, node, notReady("node is shutting down"))
}

func (h *host) reportStatus(ctx context.Context, node *corev1.Node, ready corev1.NodeCondition) error {
	status := h.nodeStatus(node.Status, ready)
	if node.ResourceVersion == h.wroteRV || equality.Semantic.DeepEqual(status, node.Status) {
		return nil
	}
	updated := node.DeepCopy()
	updated.Status = status
	sent := time.Now()
	if _, err := h.lab.As(byKubelet).CoreV1().Nodes().UpdateStatus(ctx, updated, metav1.UpdateOptions{}); err != nil {
		return err
	}
	h.wroteRV = node.ResourceVersion
	rebooted := node.Status.NodeInfo.BootID != h.bootID
	if rebooted {
		h.truth.note(Booted, sent)
	}
	if ready.Status == corev1.ConditionTrue && (rebooted || readyStatus(node) != corev1.ConditionTrue) {
		h.truth.note(NodeReady, sent)
	}
	if rebooted {
		// A real kubelet gives the node's name as its UID here.
		self := corev1.ObjectReference{Kind: "Node", Name: h.Name, UID: types.UID(h.Name)}
		h.warn(ctx, self, "Rebooted", fmt.Sprintf("Node %s has been rebooted, boot id: %s", h.Name, h.bootID))
	}
	return nil
}

// nodeStatus is old with all that the kubelet owns brought up to date.
func (h *host) nodeStatus(old corev1.NodeStatus, ready corev1.NodeCondition) corev1.NodeStatus {
	status := *old.DeepCopy()
	status.NodeInfo = corev1.NodeSystemInfo{
		BootID: h.bootID, SystemUUID: h.machine, MachineID: strings.ReplaceAll(h.machine, "-", ""),
		KernelVersion: cmp.Or(h.fault.Kernel, kernel), OSImage: "Ubuntu 24.04.3 LTS", OperatingSystem: "linux",
		Architecture: "arm64", ContainerRuntimeVersion: "containerd://2.1.4", KubeletVersion: "v" + controlplane.Version,
	}
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}, {Type: corev1.NodeHostName, Address: h.Name}}
	status.DaemonEndpoints.KubeletEndpoint.Port = h.lab.kubeletPort
	status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("144"), corev1.ResourceMemory: resource.MustParse("960Gi"), corev1.ResourcePods: resource.MustParse("250"),
	}
	if h.install != nil {
		status.Capacity[resourceGPU] = *resource.NewQuantity(int64(h.gpus()), resource.DecimalSI)
	}
	status.Allocatable = status.Capacity
	for _, want := range []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
		ready,
	} {
		want.LastHeartbeatTime, want.LastTransitionTime = h.clock(), h.clock()
		i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type })
		if i < 0 {
			status.Conditions = append(status.Conditions, want)
			continue
		}
		if have := status.Conditions[i]; have.Status == want.Status {
			want.LastTransitionTime = have.LastTransitionTime
			if old.NodeInfo.BootID == h.bootID {
				want.LastHeartbeatTime = have.LastHeartbeatTime
			}
		}
		status.Conditions[i] = want
	}
	return status
}

func (h *host) gpus() int { return max(0, gpusPerTray-h.fault.LostGPUs) }

func readyStatus(node *corev1.Node) corev1.ConditionStatus {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status
		}
	}
	return corev1.ConditionUnknown
}

// warn records a Warning Event. Like the real ones, it may be lost.
func (h *host) warn(ctx context.Context, about corev1.ObjectReference, reason, message string) {
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: about.Name + "."},
		InvolvedObject: about, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: byKubelet, Host: h.Name}, ReportingController: byKubelet, ReportingInstance: h.Name,
		Count: 1, FirstTimestamp: h.clock(), LastTimestamp: h.clock(),
	}
	events := h.lab.As(byKubelet).CoreV1().Events(cmp.Or(about.Namespace, metav1.NamespaceDefault))
	if _, err := events.Create(ctx, event, metav1.CreateOptions{}); err != nil {
		h.lab.log.Warn("event lost", "node", h.Name, "error", err)
	}
}
