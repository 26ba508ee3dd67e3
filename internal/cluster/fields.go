package cluster

import (
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rejoin/rejoin/internal/kube"
)

// owned is the part of a managedFields entry that we look at.
type owned struct {
	Metadata struct {
		Labels      map[string]struct{} `json:"f:labels"`
		Annotations map[string]struct{} `json:"f:annotations"`
	} `json:"f:metadata"`
	Spec    map[string]struct{} `json:"f:spec"`
	Status  *struct{}           `json:"f:status"`
	Daemons *struct{}           `json:"f:daemons"` // a ComputeDomainClique has these in place of both
}

func eachWrite(object metav1.Object, visit func(kube.Write, owned)) {
	for _, entry := range object.GetManagedFields() {
		var fields owned
		if entry.FieldsV1 == nil {
			continue
		}
		if raw, err := entry.FieldsV1.MarshalJSON(); err != nil || json.Unmarshal(raw, &fields) != nil {
			continue
		}
		write := kube.Write{Manager: entry.Manager}
		if entry.Time != nil {
			write.At = entry.Time.Time
		}
		visit(write, fields)
	}
}

func nodeWrites(node metav1.Object) kube.NodeWrites {
	writes := kube.NodeWrites{Labels: map[string][]kube.Write{}, Annotations: map[string][]kube.Write{}}
	eachWrite(node, func(write kube.Write, fields owned) {
		for key := range fields.Metadata.Labels {
			key = strings.TrimPrefix(key, "f:")
			writes.Labels[key] = append(writes.Labels[key], write)
		}
		for key := range fields.Metadata.Annotations {
			key = strings.TrimPrefix(key, "f:")
			writes.Annotations[key] = append(writes.Annotations[key], write)
		}
		other := fields.Status != nil
		for key := range fields.Spec {
			switch key {
			case "f:unschedulable":
				writes.Unschedulable = append(writes.Unschedulable, write)
			case "f:taints":
				writes.Taints = append(writes.Taints, write)
			case ".":
			default:
				other = true
			}
		}
		if other {
			writes.Others = append(writes.Others, write)
		}
	})
	return writes
}

// meta reads an object's identity.
func meta(kind string, object metav1.Object) kube.Meta {
	m := kube.Meta{
		Ref:         kube.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:         string(object.GetUID()),
		Generation:  object.GetGeneration(),
		Created:     object.GetCreationTimestamp().Time,
		Terminating: object.GetDeletionTimestamp() != nil,
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		m.Owner, m.OwnerAPI = kube.Ref{Kind: owner.Kind, Namespace: m.Namespace, Name: owner.Name}, owner.APIVersion
	}
	return m
}

// authoredMeta also reads who wrote the spec and the status, which costs more than all the rest.
func authoredMeta(kind string, object metav1.Object) kube.Meta {
	m := meta(kind, object)
	eachWrite(object, func(write kube.Write, fields owned) {
		if fields.Spec != nil || fields.Daemons != nil {
			m.SpecWrites = append(m.SpecWrites, write)
		}
		if fields.Status != nil {
			m.StatusWrites = append(m.StatusWrites, write)
		}
	})
	return m
}

func lastOf(writes []kube.Write) (at time.Time) {
	for _, write := range writes {
		if write.At.After(at) {
			at = write.At
		}
	}
	return at
}
