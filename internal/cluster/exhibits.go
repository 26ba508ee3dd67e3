package cluster

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rejoin/rejoin/internal/kube"
)

// These read objects whole, as evidence for a person.

// WholePod is a pod as the API has it, and as the rules see it.
type WholePod struct {
	kube.Pod
	Object *corev1.Pod
}

// WholePods lists some pods.
func (c *Client) WholePods(ctx context.Context, namespace string, which metav1.ListOptions) (all []WholePod, _ error) {
	list, err := c.Typed.CoreV1().Pods(namespace).List(ctx, which)
	for i := 0; err == nil && i < len(list.Items); i++ {
		all = append(all, WholePod{convertPod(&list.Items[i]), &list.Items[i]})
	}
	return all, err
}

// Whole lists some objects of DRA or of the driver, by the plural of their kind.
func (c *Client) Whole(ctx context.Context, plural, namespace string, which metav1.ListOptions) ([]unstructured.Unstructured, error) {
	apis, err := c.Discover(ctx)
	if err != nil || plural == cliqueResource.Resource && !apis.Cliques {
		return nil, err
	}
	resource, own := map[string]schema.GroupVersionResource{DomainResource.Resource: DomainResource, cliqueResource.Resource: cliqueResource}[plural]
	if !own {
		resource = apis.dra(plural)
	}
	list, err := c.Dynamic.Resource(resource).Namespace(namespace).List(ctx, which)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Log streams the last lines of a container's log, or of its last life's.
func (c *Client) Log(ctx context.Context, pod kube.Ref, container string, previous bool, lines int64) (io.ReadCloser, error) {
	return c.Typed.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: &lines}).Stream(ctx)
}

// Secrets are the kubeconfig's own.
func (c *Client) Secrets() []string { return []string{c.config.BearerToken, c.config.Password} }
