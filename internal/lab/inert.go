package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// InertNodes describes a fleet that can be read and never changes.
type InertNodes struct {
	Count        int
	TraysPerRack int  // default 18
	NoBMCs       bool // the configuration gets a reboot_command that does nothing
	NoPods       bool // leave out each node's driver pods, which are four fifths of the work
}

// AddInertNodes fills an inert lab with Ready, labelled trays under one driver
// installation. Their BMCs answer, and a reset does nothing.
func (l *Lab) AddInertNodes(ctx context.Context, spec InertNodes) (Config, error) {
	if !l.opts.Inert {
		return Config{}, errors.New("nodes without kubelets need an inert lab, where nothing marks them Unknown")
	}
	in, err := l.newInstall(Driver{FeatureFile: true}, "r1", true)
	if err != nil {
		return Config{}, err
	}
	if err := l.deploy(ctx, in); err != nil {
		return Config{}, err
	}
	sets, err := l.As(byLab).AppsV1().DaemonSets(in.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Config{}, err
	}
	if spec.NoPods {
		sets.Items = nil
	}
	config := l.config("rejoin", time.Minute)
	config.Inventory = make([]Row, spec.Count)
	if spec.NoBMCs {
		config.Extra["reboot_command"] = []string{"true", "{node}"}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	var rack *Rack
	for i := range spec.Count {
		slot := i % cmp.Or(spec.TraysPerRack, 18)
		if slot == 0 {
			rack = l.newRack(l.ctx, RackSpec{})
		}
		t := &Tray{Name: trayName(rack.Name, slot), UUID: string(uuid.NewUUID()), lab: l, rack: rack, install: in}
		row := &config.Inventory[i]
		row.Node, row.Rack = t.Name, rack.Name
		if !spec.NoBMCs {
			bmc, err := rack.startBMC(redfish.Machine{UUID: t.UUID, Serial: "SN-" + t.Name, Rack: rack.Name, Index: slot})
			if err != nil {
				return Config{}, errors.Join(fmt.Errorf("%w: each needs a port and an open file", err), group.Wait())
			}
			row.BMC, row.Fingerprint = bmc.URL, bmc.Fingerprint
		}
		group.Go(func() error { return newHost(t).leaveInert(ctx, sets.Items) })
	}
	return config, group.Wait()
}

// leaveInert writes what a healthy tray would have written.
func (h *host) leaveInert(ctx context.Context, sets []appsv1.DaemonSet) error {
	core := h.lab.As(byKubelet).CoreV1()
	node := newNode(h.Name, trayLabels(h.rack.Name, h.install))
	maps.Copy(node.Labels, h.discover(h.timestamp()))
	node.Status = h.nodeStatus(node.Status, kubeletReady)
	node, err := core.Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err != nil || len(sets) == 0 {
		return err
	}
	h.nodeUID = node.UID
	for _, slice := range h.slices() {
		if _, err := h.lab.As(byPlugin).ResourceV1().ResourceSlices().Create(ctx, slice, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for _, set := range sets {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.Name, pod.Spec.NodeName = set.Name+"-"+h.Name, h.Name
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		pod, err := core.Pods(set.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		run := h.runOf(pod)
		h.startContainer(run)
		run.ready = true
		if err := h.report(ctx, run, h.podStatus(run)); err != nil {
			return err
		}
	}
	return nil
}
