package gate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rejoin/rejoin/internal/kube"
)

// mayUseGPU goes by all that a pod's spec can show, but for its claims.
func (c *Case) mayUseGPU(p kube.Pod) bool {
	requests := slices.ContainsFunc(p.Resources, func(name string) bool { return meansGPU(name) || slices.Contains(c.GPUResources, name) })
	return requests || seesGPUs(p) && !runsForPlatform(p)
}

var (
	gpuWords = regexp.MustCompile(`(?i)gpu|cuda`)
	// NVIDIA's other resources are GPUs by another name: a MIG profile, a model.
	nvidiaNetwork = regexp.MustCompile(`(?i)^nvidia\.com/.*(hostdev|rdma|roce|sriov|mlnx|infiniband|net|nic|rail|\bib|_ib|vf)`)
)

func meansGPU(resource string) bool {
	return gpuWords.MatchString(resource) || strings.HasPrefix(resource, "nvidia.com/") && !nvidiaNetwork.MatchString(resource)
}

// seesGPUs reports whether a pod is given GPUs that it has not requested. Under
// NVIDIA's runtime an image's own environment can ask for them.
func seesGPUs(p kube.Pod) bool {
	return p.MountsGPU || slices.ContainsFunc(slices.Concat(p.InitContainers, p.Containers), func(c kube.Container) bool {
		devices, known := c.Setting("", "NVIDIA_VISIBLE_DEVICES")
		if slices.ContainsFunc(c.Env, func(v kube.Variable) bool { return v.Name == "NVIDIA_VISIBLE_DEVICES" }) {
			return !known || !slices.Contains([]string{"", "void", "none"}, devices)
		}
		return strings.HasPrefix(p.RuntimeClass, "nvidia")
	})
}

// runsForPlatform is true of a node's agents, many of which see every GPU and
// use none, and of the pods that GPU Operator runs to validate a node.
func runsForPlatform(p kube.Pod) bool {
	return p.Owner.Kind == kube.KindDaemonSet || strings.HasPrefix(p.OwnerAPI, "nvidia.com/") && slices.Contains([]string{"ClusterPolicy", "GPUCluster"}, p.Owner.Kind)
}
