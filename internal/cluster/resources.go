package cluster

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rejoin/rejoin/internal/kube"
)

// The driver's objects, and DRA's, are read without their Go types: the paths
// that we need are the same in every version of each.

const gpuDriver = "gpu.nvidia.com"

func untyped[T any](c *Client, resource schema.GroupVersionResource, namespace string, convert func(*unstructured.Unstructured) T) source[T] {
	return sourceOf(c.Dynamic.Resource(resource).Namespace(namespace), convert)
}

func (c *Client) claims(apis APIs, namespace string) source[kube.Claim] {
	return untyped(c, apis.dra("resourceclaims"), namespace, convertClaim)
}

func (c *Client) domains(namespace string) source[kube.Domain] {
	return untyped(c, DomainResource, namespace, convertDomain)
}

func (c *Client) slices(apis APIs) source[kube.Slice] {
	return untyped(c, apis.dra("resourceslices"), metav1.NamespaceAll, convertSlice)
}

func convertClaim(u *unstructured.Unstructured) kube.Claim {
	claim := kube.Claim{Meta: authoredMeta(kube.KindClaim, u)}
	for _, result := range tree(u.Object).list("status", "allocation", "devices", "results") {
		admin, _, _ := unstructured.NestedBool(result, "adminAccess")
		claim.HoldsGPU = claim.HoldsGPU || strings.Contains(result.text("driver"), "gpu") && !admin
	}
	for _, config := range tree(u.Object).list("status", "allocation", "devices", "config") {
		if config.text("opaque", "parameters", "kind") == "ComputeDomainChannelConfig" {
			claim.DomainUID = config.text("opaque", "parameters", "domainID")
		}
	}
	return claim
}

func convertDomain(u *unstructured.Unstructured) kube.Domain {
	object := tree(u.Object)
	domain := kube.Domain{
		Meta:     authoredMeta(kube.KindDomain, u),
		Template: object.text("spec", "channel", "resourceClaimTemplate", "name"),
		Status:   object.text("status", "status"),
		Entries:  entries(object.list("status", "nodes"), "name"),
	}
	domain.StatusAt = lastOf(domain.StatusWrites)
	return domain
}

func convertClique(u *unstructured.Unstructured) kube.Clique {
	return kube.Clique{Meta: authoredMeta("ComputeDomainClique", u), Entries: entries(tree(u.Object).list("daemons"), "nodeName")}
}

func entries(items []tree, nodeKey string) (all []kube.Entry) {
	for _, item := range items {
		entry := kube.Entry{Node: item.text(nodeKey), IP: item.text("ipAddress"), Clique: item.text("cliqueID"), Status: item.text("status")}
		if index, ok := item["index"].(int64); ok {
			entry.Index = &index
		}
		all = append(all, entry)
	}
	return all
}

func convertTemplate(u *unstructured.Unstructured) kube.Meta {
	return authoredMeta(kube.KindTemplate, u)
}

func convertSlice(u *unstructured.Unstructured) kube.Slice {
	object := tree(u.Object)
	devices := object.list("spec", "devices")
	slice := kube.Slice{Meta: authoredMeta("ResourceSlice", u), Node: object.text("spec", "nodeName"), Driver: object.text("spec", "driver"), Devices: len(devices)}
	for i := 0; slice.Driver == gpuDriver && slice.GPUDriver == "" && i < len(devices); i++ {
		// Before v1beta2, a device's attributes sit one level down.
		slice.GPUDriver = cmp.Or(devices[i].text("attributes", "driverVersion", "version"), devices[i].text("basic", "attributes", "driverVersion", "version"))
	}
	return slice
}

func convertFeature(u *unstructured.Unstructured) kube.Feature {
	return kube.Feature{Meta: authoredMeta("NodeFeature", u), Clique: tree(u.Object).text("spec", "labels", kube.CliqueLabel)}
}

// tree is decoded JSON. What is absent or of another type reads as empty.
type tree map[string]any

func (t tree) text(path ...string) string {
	text, _, _ := unstructured.NestedString(t, path...)
	return text
}

func (t tree) list(path ...string) (all []tree) {
	field, _, _ := unstructured.NestedFieldNoCopy(t, path...)
	items, _ := field.([]any)
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			all = append(all, object)
		}
	}
	return all
}
