package controlplane

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const resourceGroup = "resource.k8s.io"

// Hidden is what a [Proxy] removes from discovery and answers with 404. The
// scheduler and the controllers need resource.k8s.io/v1, so an older cluster
// can only be shown from in front of the API server.
type Hidden struct {
	// ResourceAPI, if set, is the only version of resource.k8s.io that is
	// served: v1, v1beta2 or v1beta1.
	ResourceAPI string
	// Resources are hidden by their plural names, as if their CRDs were absent.
	Resources []string
}

func (h Hidden) hidesVersion(group, version string) bool {
	return h.ResourceAPI != "" && group == resourceGroup && version != "" && version != h.ResourceAPI
}

func (h Hidden) hidesResource(name string) bool {
	plural, _, _ := strings.Cut(name, "/")
	return slices.Contains(h.Resources, plural)
}

func (h Hidden) conceals(r Request) bool {
	return h.hidesVersion(r.Group, r.Version) || h.hidesResource(r.Resource)
}

func isDiscovery(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/apis") && describe(r).Resource == ""
}

// document is any level of either discovery format. Unknown fields must survive.
type document = map[string]any

func (h Hidden) editDiscovery(resp *http.Response) error {
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		return nil
	}
	defer resp.Body.Close()
	var root document
	if err := json.NewDecoder(resp.Body).Decode(&root); err != nil {
		return err
	}
	h.prune(root)
	body, err := json.Marshal(root)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	resp.ContentLength = int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	resp.Header.Del("ETag")
	return err
}

func (h Hidden) prune(doc document) {
	metadata, _ := doc["metadata"].(document)
	group := text(doc, "name") + text(metadata, "name")
	versions := filter(doc, "versions", func(v document) bool { return h.hidesVersion(group, text(v, "version")) })
	if doc["preferredVersion"] != nil && group == resourceGroup && len(versions) > 0 {
		doc["preferredVersion"] = versions[0]
	}
	filter(doc, "resources", func(r document) bool { return h.hidesResource(text(r, "name") + text(r, "resource")) })
	for _, key := range []string{"groups", "items", "versions"} {
		children, _ := doc[key].([]any)
		for _, child := range children {
			if child, ok := child.(document); ok {
				h.prune(child)
			}
		}
	}
}

func filter(doc document, key string, hide func(document) bool) []any {
	list, ok := doc[key].([]any)
	if !ok {
		return nil
	}
	list = slices.DeleteFunc(list, func(item any) bool {
		child, _ := item.(document)
		return hide(child)
	})
	doc[key] = list
	return list
}

func text(doc document, key string) string {
	s, _ := doc[key].(string)
	return s
}
