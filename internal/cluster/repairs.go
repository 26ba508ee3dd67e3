package cluster

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rejoin/rejoin/internal/maintenance"
	"github.com/rejoin/rejoin/internal/seq"
)

// Repairs lists what NVSentinel has been asked to do to nodes, finished or not.
func (c *Client) Repairs(ctx context.Context) ([]maintenance.Repair, error) {
	actions, failed := c.served(ctx, "janitor.dgxc.nvidia.com", "rebootnodes", "terminatenodes", "gpuresets")
	requests, err := c.served(ctx, "nvsentinel.dgxc.nvidia.com", "externalremediationrequests", "maintenancerequests")
	return seq.Map(append(actions, requests...), func(u *unstructured.Unstructured) maintenance.Repair {
		object := tree(u.Object)
		return maintenance.Repair{
			Ref: meta(u.GetKind(), u).Ref, Created: u.GetCreationTimestamp().Time, HandsOver: slices.Contains(requests, u),
			Node: cmp.Or(object.text("spec", "nodeName"), object.text("spec", "healthEvent", "nodeName")),
			Open: object.text("status", "completionTime") == "",
			Signalled: slices.ContainsFunc(object.list("status", "conditions"), func(condition tree) bool {
				return condition.text("type") == "SignalSent" && condition.text("status") == "True"
			}),
		}
	}), cmp.Or(failed, err)
}

// served lists the objects of those resources of a group that the cluster has,
// in whichever version. It asks first, since a role that lacks a resource is
// refused even where there is none.
func (c *Client) served(ctx context.Context, group string, names ...string) (all []*unstructured.Unstructured, _ error) {
	discovered, err := getJSON[metav1.APIGroup](ctx, c, "/apis/"+group)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	for _, version := range discovered.Versions {
		gv := schema.GroupVersion{Group: group, Version: version.Version}
		resources, err := c.Resources(ctx, gv)
		if err != nil {
			return all, err
		}
		for _, resource := range seq.Filter(resources, func(r metav1.APIResource) bool { return slices.Contains(names, r.Name) }) {
			objects, err := untyped(c, gv.WithResource(resource.Name), metav1.NamespaceAll, func(u *unstructured.Unstructured) *unstructured.Unstructured { return u }).all(ctx)
			if err != nil {
				return all, err
			}
			all, names = append(all, objects...), seq.Filter(names, func(name string) bool { return name != resource.Name })
		}
	}
	return all, err
}
