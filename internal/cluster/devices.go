package cluster

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// gpuPaths hold the GPUs' device files: the host's own, or those of a driver that runs in a container.
var gpuPaths = regexp.MustCompile(`^/dev($|/nvidia)|^(/var)?/run/nvidia($|/driver)`)

// readDevices reads all the ways but a claim by which a pod may get at a node's hardware.
func readDevices(p *kube.Pod, pod *corev1.Pod) {
	p.RuntimeClass, p.HostAccess = ptr.Deref(pod.Spec.RuntimeClassName, ""), pod.Spec.HostPID
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			p.Resources = seq.AppendNew(p.Resources, slices.Concat(extended(c.Resources.Requests), extended(c.Resources.Limits))...)
			p.HostAccess = p.HostAccess || c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
		}
	}
	for key, value := range pod.Annotations {
		switch {
		case key == "gpu-fraction", key == "gpu-memory": // Run:ai and KAI Scheduler
			p.Resources = append(p.Resources, key)
		case strings.Contains(key, "cdi.k8s.io/"): // KIND=NAME, as in nvidia.com/gpu=all
			p.MountsGPU = p.MountsGPU || strings.Contains(value, "nvidia.com/")
		}
	}
	for i := range pod.Spec.Volumes {
		if host := pod.Spec.Volumes[i].HostPath; host != nil {
			p.HostAccess = true
			p.MountsGPU = p.MountsGPU || gpuPaths.MatchString(path.Clean(host.Path))
		}
	}
	for _, c := range pod.Spec.Containers {
		p.MountsGPU = p.MountsGPU || slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
			return strings.HasPrefix(m.MountPath, "/var/run/nvidia-container-devices")
		})
	}
}

// extended lists the resources that are not Kubernetes' own, which have no domain.
func extended(resources corev1.ResourceList) (names []string) {
	for name, quantity := range resources {
		if strings.Contains(string(name), "/") && !quantity.IsZero() {
			names = append(names, string(name))
		}
	}
	return names
}
