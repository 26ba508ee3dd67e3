package lab

import (
	"context"
	"fmt"
)

// Tray returns the tray of that name, or nil.
func (l *Lab) Tray(name string) *Tray {
	if t := l.tray(name); t != nil && t.BMC != nil {
		return t
	}
	return nil
}

// Repair does what a technician would: it mends the tray and its BMC, and boots
// it if it is down or a fault has struck. It returns once the tray is back.
// What people or controllers have done to its Node stays.
func (t *Tray) Repair(ctx context.Context) error {
	t.BMC.Mend(t.lab.password)
	t.mu.Lock()
	clear(t.links)
	t.mu.Unlock()
	var boots, renamed bool
	err := t.apply(ctx, func(h *host) {
		if (h.fault != (Fault{}) || h.armed.OnReset == RestartsKubelet) && h.power != off {
			h.cutPower()
		}
		h.armed, h.machine = Fault{}, h.UUID
		h.revive()
		boots, renamed = h.power != on, h.twin != nil
	})
	switch {
	case err != nil || !boots:
		return err
	case renamed:
		return fmt.Errorf("%s has become %s, which no repair undoes: start the lab again", t.Name, t.SecondName())
	}
	if err := t.Await(ctx, Booted, NodeReady); err != nil || t.install == nil {
		return err
	}
	if node := t.Node(); node != nil && node.Labels[LabelDriver] == "" {
		if err := t.SelectForDriver(ctx, Kubectl); err != nil {
			return err
		}
	}
	if err := t.Await(ctx, PluginUp); err != nil {
		return err
	}
	return until(ctx, t.Name+" to be labelled", func() bool {
		node := t.Node()
		return node != nil && node.Labels[LabelClique] == t.rack.Clique && (t.install.Publisher == DriverPlugin || PodReady(t.Pod(DiscoveryPod)))
	})
}
