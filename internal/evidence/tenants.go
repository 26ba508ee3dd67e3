package evidence

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/redact"
	"github.com/rejoin/rejoin/internal/seq"
)

// The driver serves the whole cluster, so its logs name other people's work,
// which may be long gone. These match the two ways in which they do.
var (
	byPath      = regexp.MustCompile(`(?i:domain|claim|template|pod|daemonset|job)s?\b(?:\W+\w+){0,2}?[\s"':=\[(]+([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])`)
	byNamespace = regexp.MustCompile(`(?i:namespace)\\?["']?[:=][\s\\"']*([a-z0-9-]+)`)
)

func (v *view) isTenants(namespace string) bool {
	own := []string{v.subject.Domain.Namespace, metav1.NamespaceSystem}
	return !slices.Contains(own, namespace) && !slices.Contains(v.subject.Driver.Namespaces, namespace)
}

// hiddenIn adds the tenants' names that a text gives away.
func (v *view) hiddenIn(text string) redact.Secrets {
	var names []string
	for _, found := range byPath.FindAllStringSubmatch(text, -1) {
		if v.isTenants(found[1]) {
			names = append(names, found[1]+"/"+found[2])
		}
	}
	for _, found := range byNamespace.FindAllStringSubmatch(text, -1) {
		if v.isTenants(found[1]) && found[1] != metav1.NamespaceDefault {
			names = append(names, found[1])
		}
	}
	names = seq.Distinct(names, func(name string) string { return name })
	return redact.Secrets{Certain: v.hidden.Certain, Possible: slices.Concat(v.hidden.Possible, names)}
}
