package lab

import (
	"cmp"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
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

// prepareClaims reports whether the plugin lets a pod start.
func (h *host) prepareClaims(ctx context.Context, run *podRun) bool {
	if run.prepared || len(run.pod.Spec.ResourceClaims) == 0 {
		return true
	}
	if !h.programUp(PluginPod) {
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
	if node == nil || !h.programUp(PluginPod) || h.install.hostManaged() {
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
