package cluster

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/seq"
)

// SurveyMachines reads no more of the whole cluster than says which machine each
// node is and what it runs: the Nodes, and the pods of the driver's plugin.
func (c *Client) SurveyMachines(ctx context.Context) (kube.Survey, error) {
	var plugins []kube.Controller
	return c.survey(ctx, func(r *reading) {
		r.nodes(sourceOf(c.Typed.CoreV1().Nodes(), convertMachine).paged())
		gather(r, c.controllers(kube.KindDaemonSet, metav1.NamespaceAll), func(set kube.Controller) {
			if _, runs := kube.KubeletPlugin.In(set.Containers); runs {
				plugins = append(plugins, set)
			}
		})
	}, func(r *reading) {
		for _, set := range plugins {
			r.pods(sourceOf(c.Typed.CoreV1().Pods(set.Namespace), convertImages).labelled(set.Selector).paged())
		}
		if slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(r.Cliques))...), r.hidesDriver) {
			r.sliceDrivers(c.slices(r.apis).paged())
		}
	})
}

// SurveyNodes reads the Nodes alone.
func (c *Client) SurveyNodes(ctx context.Context) (kube.Survey, error) {
	return c.survey(ctx, func(r *reading) { r.nodes(sourceOf(c.Typed.CoreV1().Nodes(), convertMachine).paged()) })
}

func convertMachine(node *corev1.Node) kube.Node {
	node.ManagedFields, node.Annotations = nil, nil
	return convertNode(node)
}

func convertImages(pod *corev1.Pod) kube.Pod {
	return kube.Pod{
		Meta: meta(kube.KindPod, pod), Node: pod.Spec.NodeName, Finished: finished(pod),
		Containers: seq.Map(pod.Spec.Containers, func(c corev1.Container) kube.Container { return kube.Container{Name: c.Name, Image: c.Image} }),
	}
}
