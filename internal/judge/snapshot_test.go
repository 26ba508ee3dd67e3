package judge_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/judge"
)

func TestStalledWatchDoesNotShowTheNode(t *testing.T) {
	fresh := func() (judge.Node, judge.Pod) {
		pod := judge.Pod{Ready: true, Claims: []judge.PodClaim{{Name: "channel"}}, Containers: []judge.Container{{}}}
		pod.Name, pod.UID = "probe", "1"
		return judge.Node{Name: "n1", Ready: true, Labels: map[string]string{judge.CliqueLabel: "U.1"}}, pod
	}
	node, pod := fresh()
	watched := judge.Snapshot{Nodes: []judge.Node{node}, Pods: []judge.Pod{pod}}
	assert.True(t, watched.Shows(node, []judge.Pod{pod}))

	for name, change := range map[string]func(*judge.Node, *judge.Pod){
		"not Ready":     func(n *judge.Node, _ *judge.Pod) { n.Ready = false },
		"cordoned":      func(n *judge.Node, _ *judge.Pod) { n.Unschedulable = true },
		"tainted":       func(n *judge.Node, _ *judge.Pod) { n.Taints = []judge.Taint{{Key: "k"}} },
		"unlabelled":    func(n *judge.Node, _ *judge.Pod) { n.Labels = nil },
		"pod not Ready": func(_ *judge.Node, p *judge.Pod) { p.Ready = false },
		"pod restarted": func(_ *judge.Node, p *judge.Pod) { p.Containers[0].Restarts++ },
		"pod deleted":   func(_ *judge.Node, p *judge.Pod) { p.Terminating = true },
		"pod replaced":  func(_ *judge.Node, p *judge.Pod) { p.UID = "2" },
	} {
		node, pod := fresh()
		change(&node, &pod)
		assert.False(t, watched.Shows(node, []judge.Pod{pod}), name)
	}
}
