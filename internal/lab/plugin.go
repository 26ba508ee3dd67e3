package lab

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var leadingZeros = regexp.MustCompile(`\.0+(\d)`)

// clique is the one that the tray's fabric has put it in.
func (h *host) clique() string { return h.rack.fabric + "." + cmp.Or(h.fault.Clique, "1") }

// runPlugin labels the Node, if that is the driver's job, and then publishes the slices.
func (h *host) runPlugin(ctx context.Context, run *podRun) error {
	if run.program.published {
		return nil
	}
	if h.install.Publisher != FeatureDiscovery && !run.program.labelled {
		sent := time.Now()
		if err := h.labelNode(ctx, byPlugin, LabelClique, new(h.clique())); err != nil {
			return err
		}
		run.program.labelled = true
		h.truth.note(LabelPublished, sent)
	}
	if err := h.deleteSlices(ctx, byPlugin); err != nil {
		return err
	}
	sent := time.Now()
	for _, slice := range h.slices() {
		if _, err := h.lab.As(byPlugin).ResourceV1().ResourceSlices().Create(ctx, slice, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	run.program.published = true
	h.truth.note(PluginUp, sent)
	return nil
}

func (h *host) stopPlugin(ctx context.Context) error {
	if h.install.Publisher == FeatureDiscovery {
		return nil
	}
	return h.labelNode(ctx, byPlugin, LabelClique, nil)
}

func (h *host) labelNode(ctx context.Context, manager, key string, value *string) error {
	return h.patchNode(ctx, h.lab.As(manager), labelPatch(key, value))
}

// LoseSlices deletes the tray's ResourceSlices, as a kubelet that restarts does. Its plugin does not notice.
func (t *Tray) LoseSlices(ctx context.Context) error { return t.deleteSlices(ctx, byKubelet) }

func (t *Tray) deleteSlices(ctx context.Context, manager string) error {
	return t.lab.As(manager).ResourceV1().ResourceSlices().DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{FieldSelector: resourcev1.ResourceSliceSelectorNodeName + "=" + t.Name})
}

func (h *host) slices() []*resourcev1.ResourceSlice {
	if h.fault.NoSlices {
		return nil
	}
	slices := []*resourcev1.ResourceSlice{newSlice(h.Name, h.nodeUID, domainDriver, device("channel", 0), device("daemon", 0))}
	if h.install.GPUs {
		var gpus []resourcev1.Device
		for i := range h.gpus() {
			gpu := device("gpu", i)
			// As a semantic version, it has no leading zeros.
			gpu.Attributes["driverVersion"] = resourcev1.DeviceAttribute{VersionValue: new(leadingZeros.ReplaceAllString(h.gpuDriver(), ".$1"))}
			gpus = append(gpus, gpu)
		}
		slices = append(slices, newSlice(h.Name, h.nodeUID, gpuDriver, gpus...))
	}
	return slices
}

func device(kind string, id int) resourcev1.Device {
	return resourcev1.Device{
		Name:       fmt.Sprintf("%s-%d", kind, id),
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"type": {StringValue: &kind}, "id": {IntValue: new(int64(id))}},
	}
}

func newSlice(node string, uid types.UID, driver string, devices ...resourcev1.Device) *resourcev1.ResourceSlice {
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    node + "-" + driver + "-",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node, UID: uid, Controller: new(true)}},
		},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: driver, NodeName: &node, Devices: devices,
			Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1},
		},
	}
}

// programUp reports whether the program of that role has done its first work in this boot.
func (h *host) programUp(role Role) bool {
	for _, run := range h.pods {
		if run.role == role && run.running && run.program.published {
			return true
		}
	}
	return false
}
