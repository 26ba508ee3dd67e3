package kube_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/kube"
)

func TestStalledWatchDoesNotShowTheNode(t *testing.T) {
	fresh := func() (kube.Node, kube.Pod) {
		pod := kube.Pod{Ready: true, Claims: []kube.PodClaim{{Name: "channel"}}, Containers: []kube.Container{{}}}
		pod.Name, pod.UID = "probe", "1"
		return kube.Node{Name: "n1", Ready: true, Labels: map[string]string{kube.CliqueLabel: "U.1"}}, pod
	}
	node, pod := fresh()
	watched := kube.Snapshot{Nodes: []kube.Node{node}, Pods: []kube.Pod{pod}}
	assert.True(t, watched.Shows(node, []kube.Pod{pod}))

	for name, change := range map[string]func(*kube.Node, *kube.Pod){
		"not Ready":     func(n *kube.Node, _ *kube.Pod) { n.Ready = false },
		"cordoned":      func(n *kube.Node, _ *kube.Pod) { n.Unschedulable = true },
		"tainted":       func(n *kube.Node, _ *kube.Pod) { n.Taints = []kube.Taint{{Key: "k"}} },
		"unlabelled":    func(n *kube.Node, _ *kube.Pod) { n.Labels = nil },
		"pod not Ready": func(_ *kube.Node, p *kube.Pod) { p.Ready = false },
		"pod restarted": func(_ *kube.Node, p *kube.Pod) { p.Containers[0].Restarts++ },
		"pod deleted":   func(_ *kube.Node, p *kube.Pod) { p.Terminating = true },
		"pod replaced":  func(_ *kube.Node, p *kube.Pod) { p.UID = "2" },
	} {
		node, pod := fresh()
		change(&node, &pod)
		assert.False(t, watched.Shows(node, []kube.Pod{pod}), name)
	}
}
