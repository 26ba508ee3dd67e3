package lab

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// RepairKind is a kind of object by which NVSentinel has a node repaired.
type RepairKind string

// The kinds. A MaintenanceRequest never completes: it is open while it exists.
const (
	RebootNode                 RepairKind = "RebootNode"
	ExternalRemediationRequest RepairKind = "ExternalRemediationRequest"
	MaintenanceRequest         RepairKind = "MaintenanceRequest"
)

func (k RepairKind) resource() schema.GroupVersionResource {
	plural := strings.ToLower(string(k)) + "s"
	if k == RebootNode {
		return schema.GroupVersionResource{Group: "janitor.dgxc.nvidia.com", Version: "v1alpha1", Resource: plural}
	}
	return schema.GroupVersionResource{Group: "nvsentinel.dgxc.nvidia.com", Version: "v1", Resource: plural}
}

// InstallJanitor serves each [RepairKind] for as long as the lab runs. Nothing acts on them.
func (l *Lab) InstallJanitor(ctx context.Context) error {
	for _, kind := range []RepairKind{RebootNode, ExternalRemediationRequest, MaintenanceRequest} {
		resource := kind.resource()
		crd := &unstructured.Unstructured{Object: fields{"spec": fields{
			"group": resource.Group, "scope": "Cluster", "names": fields{"kind": kind, "plural": resource.Resource},
			"versions": []fields{{
				"name": resource.Version, "served": true, "storage": true, "subresources": fields{"status": fields{}},
				"schema": fields{"openAPIV3Schema": fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		}}}
		crd.SetGroupVersionKind(crds.GroupVersion().WithKind("CustomResourceDefinition"))
		crd.SetName(resource.GroupResource().String())
		if err := l.installCRD(ctx, crd); err != nil {
			return fmt.Errorf("install %s: %w", crd.GetName(), err)
		}
	}
	return nil
}

// Repair is one request for the repair of a tray.
type Repair struct {
	Name string
	kind RepairKind
	tray *Tray
}

// RequestRepair opens a repair of the tray, in a lab with [Lab.InstallJanitor].
func (t *Tray) RequestRepair(ctx context.Context, kind RepairKind) (Repair, error) {
	spec := fields{"nodeName": t.Name}
	if kind != RebootNode {
		spec = fields{"healthEvent": spec}
	}
	object := &unstructured.Unstructured{Object: fields{"spec": spec}}
	object.SetGroupVersionKind(kind.resource().GroupVersion().WithKind(string(kind)))
	object.SetGenerateName("maintenance-" + t.Name + "-")
	sent := time.Now()
	object, err := t.lab.As("fault-remediation").Dynamic.Resource(kind.resource()).Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return Repair{}, err
	}
	t.truth.record(Fact{Step: RepairRequested, Sent: sent, By: "fault-remediation", What: object.GetName()})
	return Repair{object.GetName(), kind, t}, nil
}

// Signal says that the janitor has sent its reboot. The tray is left alone.
func (r Repair) Signal(ctx context.Context) error {
	return r.setStatus(ctx, fields{"conditions": []fields{{"type": "SignalSent", "status": "True", "reason": "Succeeded", "lastTransitionTime": metav1.Now()}}})
}

// Complete ends the repair.
func (r Repair) Complete(ctx context.Context) (err error) {
	sent := time.Now()
	if r.kind == MaintenanceRequest {
		err = r.client().Delete(ctx, r.Name, metav1.DeleteOptions{})
	} else {
		err = r.setStatus(ctx, fields{"completionTime": metav1.Now()})
	}
	if err == nil {
		r.tray.truth.record(Fact{Step: RepairEnded, Sent: sent, By: "janitor", What: r.Name})
	}
	return err
}

func (r Repair) setStatus(ctx context.Context, status fields) error {
	return errOf(r.client().Patch(ctx, r.Name, types.MergePatchType, mustJSON(fields{"status": status}), metav1.PatchOptions{}, "status"))
}

func (r Repair) client() dynamic.ResourceInterface {
	return r.tray.lab.As("janitor").Dynamic.Resource(r.kind.resource())
}
