package controlplane

import (
	"net/http"
	"strings"
	"time"
)

// Request is one call that a [Proxy] has seen.
type Request struct {
	At          time.Time
	Verb        string // as RBAC names it: get, list, watch, create, update, patch, delete, deletecollection
	Group       string
	Version     string
	Resource    string // empty for discovery
	Subresource string
	Namespace   string
	Name        string
	URL         string // path and query
}

func describe(r *http.Request) Request {
	request := Request{At: time.Now(), URL: r.URL.RequestURI()}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	next := func() (part string) {
		if len(parts) > 0 {
			part, parts = parts[0], parts[1:]
		}
		return part
	}
	switch next() {
	case "apis":
		request.Group = next()
	case "api":
	default:
		parts = nil
	}
	request.Version = next()
	if len(parts) > 2 && parts[0] == "namespaces" {
		request.Namespace, parts = parts[1], parts[2:]
	}
	request.Resource, request.Name, request.Subresource = next(), next(), next()
	request.Verb = verb(r, request.Resource != "" && request.Name == "")
	return request
}

func verb(r *http.Request, collection bool) string {
	watch := r.URL.Query().Get("watch")
	switch {
	case r.Method == http.MethodPost:
		return "create"
	case r.Method == http.MethodPut:
		return "update"
	case r.Method == http.MethodDelete && collection:
		return "deletecollection"
	case r.Method == http.MethodGet && (watch == "true" || watch == "1"):
		return "watch"
	case r.Method == http.MethodGet && collection:
		return "list"
	default:
		return strings.ToLower(r.Method)
	}
}
