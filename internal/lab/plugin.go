package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// deviceConfig is how a claim names its domain.
type deviceConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	DomainID   string `json:"domainID"`
}

// clique is the one that the tray's fabric has put it in.
func (h *host) clique() string { return h.rack.fabric + "." + cmp.Or(h.fault.Clique, "1") }

// runPlugin labels the Node, if that is the driver's job, and then publishes the slices.
func (h *host) runPlugin(ctx context.Context, run *podRun) error {
	if run.agent.published {
		return nil
	}
	if h.install.Publisher != FeatureDiscovery && !run.agent.labelled {
		sent := time.Now()
		if err := h.labelNode(ctx, byPlugin, LabelClique, new(h.clique())); err != nil {
			return err
		}
		run.agent.labelled = true
		h.truth.note(LabelPublished, sent)
	}
	if err := h.deleteSlices(ctx, byPlugin); err != nil {
		return err
	}
	sent := time.Now()
	for _, slice := range h.slices() {
		if _, err := h.lab.As(byPlugin).ResourceV1().ResourceSlices().Create(ctx, slice, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	run.agent.published = true
	h.truth.note(PluginUp, sent)
	return nil
}

func (h *host) stopPlugin(ctx context.Context) error {
	if h.install.Publisher == FeatureDiscovery {
		return nil
	}
	return h.labelNode(ctx, byPlugin, LabelClique, nil)
}

func (h *host) labelNode(ctx context.Context, manager, key string, value *string) error {
	return failure(h.lab.As(manager).CoreV1().Nodes().Patch(ctx, h.Name, types.MergePatchType, labelPatch(key, value), metav1.PatchOptions{}))
}

func (h *host) deleteSlices(ctx context.Context, manager string) error {
	return h.lab.As(manager).ResourceV1().ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{FieldSelector: resourcev1.ResourceSliceSelectorNodeName + "=" + h.Name})
}

func (h *host) slices() []*resourcev1.ResourceSlice {
	if h.fault.NoSlices {
		return nil
	}
	slices := []*resourcev1.ResourceSlice{newSlice(h.Name, h.nodeUID, domainDriver, device("channel", 0), device("daemon", 0))}
	if h.install.GPUs {
		var gpus []resourcev1.Device
		for i := range h.gpus() {
			gpus = append(gpus, device("gpu", i))
		}
		slices = append(slices, newSlice(h.Name, h.nodeUID, gpuDriver, gpus...))
	}
	return slices
}

func device(kind string, id int) resourcev1.Device {
	return resourcev1.Device{
		Name:       fmt.Sprintf("%s-%d", kind, id),
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"type": {StringValue: &kind}, "id": {IntValue: new(int64(id))}},
	}
}

func newSlice(node string, uid types.UID, driver string, devices ...resourcev1.Device) *resourcev1.ResourceSlice {
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    node + "-" + driver + "-",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: uid, Controller: new(true)}},
		},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: driver, NodeName: &node, Devices: devices,
			Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1},
		},
	}
}

// agentUp reports whether the program of that role has done its first work in this boot.
func (h *host) agentUp(role Role) bool {
	for _, run := range h.pods {
		if run.role == role && run.running && run.agent.published {
			return true
		}
	}
	return false
}

// prepareClaims reports whether the plugin lets a pod start.
func (h *host) prepareClaims(ctx context.Context, run *podRun) bool {
	if run.prepared || len(run.pod.Spec.ResourceClaims) == 0 {
		return true
	}
	if !h.agentUp(PluginPod) {
		if h.recovered(workloadAt) {
			h.cannotPrepare(ctx, run, "DRA driver "+domainDriver+" is not registered")
		}
		return false
	}
	uid, allocated := h.lab.cache.channelOf(run.pod)
	if !allocated {
		return false
	}
	run.prepared = uid == "" || h.admit(ctx, run, uid)
	return run.prepared
}

// admit holds a channel's pod until the node's entry reads Ready. An entry from
// the last boot will do, and a driver before 0.4 does not even look again.
func (h *host) admit(ctx context.Context, run *podRun, uid string) bool {
	domain, node := h.lab.cache.domain(uid), h.Node()
	if domain == nil || domain.DeletionTimestamp != nil || node == nil {
		return false
	}
	if other := node.Labels[LabelDomain]; other != "" && other != uid {
		h.cannotPrepare(ctx, run, "label already exists for a different ComputeDomain")
		return false
	}
	run.domain = uid
	entry, listed := domain.Status.Entry(h.Name)
	switch in := h.install; {
	case in.hostManaged(), run.survivor && in.before(V0_4):
		return true
	case in.Generation == V25_3:
		return domain.Status.Ready()
	default:
		return listed && entry.Status == statusReady
	}
}

func (h *host) cannotPrepare(ctx context.Context, run *podRun, why string) {
	h.warnOnce(ctx, run, "FailedPrepareDynamicResources", "Failed to prepare dynamic resources: "+why)
}

// syncDomainLabel keeps the label that draws a domain's daemon to the node for as long as a pod holds its channel.
func (h *host) syncDomainLabel(ctx context.Context) error {
	node := h.Node()
	if node == nil || !h.agentUp(PluginPod) || h.install.hostManaged() {
		return nil
	}
	wanted := ""
	for _, run := range h.pods {
		if run.role == WorkloadPod && !run.ended {
			if run.survivor && run.domain == "" && !run.prepared {
				return nil // The claim that set the label is yet to be prepared again.
			}
			wanted = cmp.Or(wanted, run.domain)
		}
	}
	switch have := node.Labels[LabelDomain]; {
	case wanted != "" && have == "":
		if domain := h.lab.cache.domain(wanted); domain == nil || domain.DeletionTimestamp != nil {
			return nil
		}
		h.domainLabel = wanted
		return h.labelNode(ctx, byPlugin, LabelDomain, &wanted)
	case wanted == "" && have != "" && have == h.domainLabel:
		return h.lab.removeDomainLabel(ctx, byPlugin, h.Name, have)
	default:
		return nil
	}
}

// removeDomainLabel leaves the label alone if it has come to name another domain.
func (l *Lab) removeDomainLabel(ctx context.Context, manager, node, uid string) error {
	const path = "/metadata/labels/resource.nvidia.com~1computeDomain"
	patch := mustJSON([]fields{{"op": "test", "path": path, "value": uid}, {"op": "remove", "path": path}})
	_, err := l.As(manager).CoreV1().Nodes().Patch(ctx, node, types.JSONPatchType, patch, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) {
		return nil
	}
	return unlessGone(err)
}

// channelOf returns the domain whose channel a pod claims, if any, once all its claims are allocated.
func (c *caches) channelOf(pod *corev1.Pod) (domainUID string, allocated bool) {
	for _, name := range claimNames(pod) {
		claim := c.claim(pod.Namespace, name)
		if claim == nil || claim.Status.Allocation == nil {
			return "", false
		}
		for _, config := range claim.Status.Allocation.Devices.Config {
			var parameters deviceConfig
			if config.Opaque != nil && json.Unmarshal(config.Opaque.Parameters.Raw, &parameters) == nil && parameters.Kind == channelConfig {
				domainUID = parameters.DomainID
			}
		}
	}
	return domainUID, true
}

// claimNames has an empty name for a claim that is yet to be generated.
func claimNames(pod *corev1.Pod) []string {
	names := make([]string, len(pod.Spec.ResourceClaims))
	for i, claim := range pod.Spec.ResourceClaims {
		name := claim.ResourceClaimName
		for _, status := range pod.Status.ResourceClaimStatuses {
			if status.Name == claim.Name {
				name = status.ResourceClaimName
			}
		}
		if name != nil {
			names[i] = *name
		}
	}
	return names
}
