package lab

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	statusReady    = "Ready"
	statusNotReady = "NotReady"
)

// Domain is a ComputeDomain.
type Domain struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              DomainSpec   `json:"spec"`
	Status            DomainStatus `json:"status"`
}

// DomainSpec is what a ComputeDomain asks for.
type DomainSpec struct {
	NumNodes int `json:"numNodes"`
	Channel  struct {
		Template struct {
			Name string `json:"name"`
		} `json:"resourceClaimTemplate"`
	} `json:"channel"`
}

// DomainStatus is what a ComputeDomain claims of itself.
type DomainStatus struct {
	Status string  `json:"status,omitempty"`
	Nodes  []Entry `json:"nodes,omitempty"`
}

// Entry is one daemon's line in a domain, where it has a Name, or in a clique,
// where it has a NodeName. Driver 25.3 writes neither Index nor Status.
type Entry struct {
	Name     string `json:"name,omitempty"`
	NodeName string `json:"nodeName,omitempty"`
	IP       string `json:"ipAddress"`
	Clique   string `json:"cliqueID"`
	Index    *int   `json:"index,omitempty"`
	Status   string `json:"status,omitempty"`
}

type clique struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Daemons           []Entry `json:"daemons,omitempty"`
}

func (e Entry) node() string { return e.Name + e.NodeName }

// Ready reports whether the domain reads Ready.
func (s DomainStatus) Ready() bool { return s.Status == statusReady }

// Entry returns the line of a node, if it has one.
func (s DomainStatus) Entry(node string) (Entry, bool) {
	if i := indexOf(s.Nodes, node); i >= 0 {
		return s.Nodes[i], true
	}
	return Entry{}, false
}

func indexOf(entries []Entry, node string) int {
	return slices.IndexFunc(entries, func(e Entry) bool { return e.node() == node })
}

func anyNotReady(entries []Entry) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Status == statusNotReady })
}

// withEntry replaces a node's line, or with nil removes it. Unless it names an
// index, a line keeps its own, and a new one takes the lowest that is free.
func withEntry(entries []Entry, node string, entry *Entry) []Entry {
	entries = slices.Clone(entries)
	i := indexOf(entries, node)
	switch {
	case entry == nil && i >= 0:
		return slices.Delete(entries, i, i+1)
	case entry == nil:
		return entries
	case i >= 0:
		index := cmp.Or(entry.Index, entries[i].Index)
		entries[i] = *entry
		entries[i].Index = index
		return entries
	}
	added := *entry
	if added.Status != "" && added.Index == nil {
		added.Index = new(0)
		for slices.ContainsFunc(entries, func(e Entry) bool { return e.Index != nil && *e.Index == *added.Index }) {
			*added.Index++
		}
	}
	return append(entries, added)
}

// decode and encode cannot fail: the CRDs' schemas admit only what the types can hold.
func decode(from *unstructured.Unstructured, into any) {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(from.Object, into); err != nil {
		panic(err)
	}
}

func encode(from any) *unstructured.Unstructured {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(from)
	if err != nil {
		panic(err)
	}
	return &unstructured.Unstructured{Object: object}
}
