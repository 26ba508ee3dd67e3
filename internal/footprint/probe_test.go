package footprint_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/kube"
)

func probeOf(holder api.Holder) footprint.Probe {
	reserved := kube.Taint{Key: "reserved", Effect: "NoSchedule"}
	return footprint.Probe{
		Domain: footprint.ProbeDomain("probes", holder, "clique.1"), Holder: holder, Clique: "clique.1", Image: "driver:1",
		Members: []kube.Node{
			{Name: "tray-1", Taints: []kube.Taint{reserved, {Key: "node.kubernetes.io/not-ready", Effect: "NoSchedule"}}},
			{Name: "tray-2", Taints: []kube.Taint{reserved}},
		},
	}
}

// half is a probe's ComputeDomain or its DaemonSet.
func half(resource string, holder api.Holder) address {
	return address{resource, "probes", probeOf(holder).Domain.Name}
}

func TestProbeHoldsAChannelOnItsMembersAndNoGPU(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		require.NoError(t, w.CreateProbe(t.Context(), probeOf(ours)))
		template := probeOf(ours).Domain.Name + "-channel"
		assert.Equal(t, map[string]any{
			"numNodes": 2.0, // with none, an empty domain would be Ready
			"channel":  map[string]any{"resourceClaimTemplate": map[string]any{"name": template}},
		}, s.get(half("computedomains", ours)).Object["spec"])

		var set appsv1.DaemonSet
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(s.get(half("daemonsets", ours)).Object, &set))
		pod := set.Spec.Template.Spec
		var terms []string
		for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, field := range term.MatchFields {
				terms = append(terms, fmt.Sprint(field.Key, " ", field.Operator, " ", field.Values))
			}
		}
		assert.Equal(t, []string{"metadata.name In [tray-1]", "metadata.name In [tray-2]"}, terms)
		assert.ElementsMatch(t, []corev1.Toleration{
			{Key: "nvidia.com/gpu", Operator: "Exists", Effect: "NoSchedule"},
			{Key: "reserved", Operator: "Exists", Effect: "NoSchedule"},
		}, pod.Tolerations, "a taint that would keep a tenant off after the reboot must keep the probe off")

		assert.Equal(t, []corev1.PodResourceClaim{{Name: "channel", ResourceClaimTemplateName: &template}}, pod.ResourceClaims)
		require.Len(t, pod.Containers, 1)
		resources := pod.Containers[0].Resources
		assert.Equal(t, []corev1.ResourceClaim{{Name: "channel"}}, resources.Claims)
		for _, stated := range []corev1.ResourceList{resources.Requests, resources.Limits} {
			assert.Equal(t, []corev1.ResourceName{"cpu", "memory"}, slices.Sorted(maps.Keys(stated)))
		}
		assert.Contains(t, pod.Containers[0].Env, corev1.EnvVar{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"})
		assert.Equal(t, new(false), pod.AutomountServiceAccountToken)
	})
}

func TestCreateProbeMakesOnlyWhatIsMissing(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		s.drop("POST daemonsets")
		require.ErrorIs(t, w.CreateProbe(t.Context(), probeOf(ours)), errCut)
		for range 2 {
			require.NoError(t, w.CreateProbe(t.Context(), probeOf(ours)))
		}
		assert.Equal(t, []string{"POST namespaces", "POST computedomains", "POST daemonsets"}, s.written())
	})
}

func TestRemoveProbeEndsThePodsOfADeadNodeBeforeTheDomain(t *testing.T) {
	inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
		probe, tenant := probeOf(ours), address{"pods", "probes", "tenant"}
		require.NoError(t, w.CreateProbe(t.Context(), probe))
		s.apply(address{"pods", "probes", "stuck"}, `{"metadata": {"deletionTimestamp": "2000-01-01T00:00:05Z", "labels": {"rejoin/probe": "`+probe.Domain.Name+`"}}}`)
		s.apply(tenant, `{"metadata": {"deletionTimestamp": "1999-01-01T00:00:00Z"}}`)
		s.written()

		began := time.Now()
		for range 2 {
			require.NoError(t, w.RemoveProbe(t.Context(), probe.Domain))
		}
		assert.Equal(t, []string{"DELETE daemonsets", "DELETE pods", "DELETE computedomains"}, s.written())
		assert.Greater(t, time.Since(began), 5*time.Second, "a live kubelet gets its grace period")
		assert.True(t, s.has(tenant))
	})
}

func TestRemoveProbeSaysWhatRemains(t *testing.T) {
	for complaint, stick := range map[string]func(*apiServer){
		"held by the driver's finalizer": func(s *apiServer) {
			s.apply(half("computedomains", ours), `{"metadata": {"finalizers": ["resource.nvidia.com/computeDomain"]}}`)
		},
		"the pods of daemonset": func(s *apiServer) {
			s.apply(address{"pods", "probes", "running"}, `{"metadata": {"labels": {"rejoin/probe": "`+probeOf(ours).Domain.Name+`"}}}`)
		},
	} {
		inCluster(t, func(t *testing.T, s *apiServer, w *footprint.Writer) {
			require.NoError(t, w.CreateProbe(t.Context(), probeOf(ours)))
			stick(s)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			assert.ErrorContains(t, w.RemoveProbe(ctx, probeOf(ours).Domain), complaint)
			assert.True(t, s.has(half("computedomains", ours)))
		})
	}
}
