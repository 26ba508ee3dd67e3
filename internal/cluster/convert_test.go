package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rejoin/rejoin/internal/kube"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var object T
	require.NoError(t, yaml.Unmarshal([]byte(text), &object))
	return &object
}

func TestEveryWayToGetAtADevice(t *testing.T) {
	for pod, want := range map[string]kube.Pod{
		`spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1, cpu: 2}}}]}`:     {Resources: []string{"nvidia.com/gpu"}},
		`spec: {containers: [{resources: {requests: {volcano.sh/vgpu-number: 1}}}]}`:   {Resources: []string{"volcano.sh/vgpu-number"}},
		`spec: {initContainers: [{resources: {limits: {nvidia.com/mig-1g.23gb: 1}}}]}`: {Resources: []string{"nvidia.com/mig-1g.23gb"}},
		`spec: {containers: [{resources: {limits: {nvidia.com/gpu: 0}}}]}`:             {},
		`metadata: {annotations: {gpu-fraction: "0.5"}}`:                               {Resources: []string{"gpu-fraction"}},
		`metadata: {annotations: {cdi.k8s.io/gpus: nvidia.com/gpu=all}}`:               {MountsGPU: true},
		`spec: {runtimeClassName: nvidia}`:                                             {RuntimeClass: "nvidia"},
		`spec: {volumes: [{hostPath: {path: /dev/nvidia0}}]}`:                          {MountsGPU: true, HostAccess: true},
		`spec: {volumes: [{hostPath: {path: /dev/}}]}`:                                 {MountsGPU: true, HostAccess: true},
		`spec: {volumes: [{hostPath: {path: /run/nvidia/driver}}]}`:                    {MountsGPU: true, HostAccess: true},
		`spec: {volumes: [{hostPath: {path: /dev/shm}}]}`:                              {HostAccess: true},
		`spec: {containers: [{securityContext: {privileged: true}}]}`:                  {HostAccess: true},
	} {
		got := convertPod(parse[corev1.Pod](t, pod))
		assert.Equal(t, want, kube.Pod{Resources: got.Resources, RuntimeClass: got.RuntimeClass, MountsGPU: got.MountsGPU, HostAccess: got.HostAccess}, pod)
	}
}

func TestEveryWayToUseAClaim(t *testing.T) {
	pod := parse[corev1.Pod](t, `
spec:
  resourceClaims: [{name: a, resourceClaimName: shared}, {name: b, resourceClaimTemplateName: channel}]
status:
  resourceClaimStatuses: [{name: b, resourceClaimName: generated}]
  extendedResourceClaimStatus: {resourceClaimName: extended}`)
	assert.Equal(t, []kube.PodClaim{{Name: "shared"}, {Name: "generated", Template: "channel"}, {Name: "extended"}}, convertPod(pod).Claims)
}

func TestWhatAClaimHolds(t *testing.T) {
	for devices, want := range map[string]kube.Claim{
		`results: [{driver: gpu.nvidia.com}]`:                                               {HoldsGPU: true},
		`results: [{driver: gpu.nvidia.com, adminAccess: true}]`:                            {},
		`results: [{driver: gpu.nvidia.com}, {driver: gpu.nvidia.com, adminAccess: true}]`:  {HoldsGPU: true},
		`config: [{opaque: {parameters: {kind: ComputeDomainChannelConfig, domainID: u}}}]`: {DomainUID: "u"},
		`config: [{opaque: {parameters: {kind: ComputeDomainDaemonConfig, domainID: u}}}]`:  {},
		`config: 7, results: [null]`:                                                        {},
	} {
		object := parse[map[string]any](t, "status: {allocation: {devices: {"+devices+"}}}")
		got := convertClaim(&unstructured.Unstructured{Object: *object})
		got.Meta = kube.Meta{}
		assert.Equal(t, want, got, devices)
	}
}

func TestNodeKeepsWhoWroteWhat(t *testing.T) {
	node := convertNode(parse[corev1.Node](t, `
metadata:
  managedFields:
  - {manager: nfd-master, fieldsV1: {"f:metadata": {"f:labels": {".": {}, "f:nvidia.com/gpu.clique": {}}}}}
  - {manager: kubectl, fieldsV1: {"f:spec": {"f:unschedulable": {}}}}
  - {manager: kubectl-taint, fieldsV1: {"f:spec": {"f:taints": {}}}}
spec:
  taints: [{key: a, effect: NoExecute}, {key: b, effect: PreferNoSchedule}]`))
	assert.Equal(t, []kube.Write{{Manager: "nfd-master"}}, node.Writes.Labels[kube.CliqueLabel])
	assert.Equal(t, []kube.Write{{Manager: "kubectl"}}, node.Writes.Unschedulable)
	assert.Equal(t, []kube.Write{{Manager: "kubectl-taint"}}, node.Writes.Taints)
	assert.Equal(t, []kube.Taint{{Key: "a", Effect: "NoExecute"}}, node.Taints)
	assert.False(t, node.Ready, "it has no Ready condition")
}
