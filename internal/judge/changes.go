package judge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
)

// changes lists what else is different on the node.
func (l Ledger) changes(s scene) (all []api.Warning) {
	if !s.newBoot().Holds {
		return nil
	}
	differs := func(what, before, after string) {
		if before != after && before != "" && after != "" {
			all = append(all, api.Warning{Code: api.WarnNodeChanged, Message: phrase.Clip(fmt.Sprintf("the %s was %s and is now %s", what, before, after))})
		}
	}
	before, after := s.Machine, machine(s.node, s.now.Slices)
	differs("kernel", before.Kernel, after.Kernel)
	if !kube.SameVersion(before.GPUDriver, after.GPUDriver) {
		differs("GPU driver", before.GPUDriver, after.GPUDriver)
	}
	differs("number of GPUs", fmt.Sprint(before.GPUs), fmt.Sprint(after.GPUs))
	for _, driver := range slices.Sorted(maps.Keys(before.Devices)) {
		differs("number of devices of "+driver, fmt.Sprint(before.Devices[driver]), fmt.Sprint(after.Devices[driver]))
	}
	if _, plugin, ok := kube.KubeletPlugin.On(s.now.Pods); ok {
		differs("DRA driver's image", s.Driver.Image, plugin.Image)
	}
	for _, tracked := range l.Pods {
		if pod, ok := kube.Named(s.now.Pods, tracked.Ref); ok && pod.Restarts() > tracked.Restarts && (tracked.OfDomain || pod.ServesDriver()) {
			all = append(all, api.Warning{Code: api.WarnRestarts, Message: fmt.Sprintf("%s has more restarts than the reboot explains: %d", pod.Ref, pod.Restarts()-tracked.Restarts)})
		}
	}
	return all
}

// versions is empty until the node has booted anew.
func (s scene) versions() api.Versions {
	if !s.newBoot().Holds {
		return api.Versions{}
	}
	_, plugin, _ := kube.KubeletPlugin.On(s.now.Pods)
	m := machine(s.node, s.now.Slices)
	return api.Versions{Kernel: phrase.Clip(m.Kernel), GPUDriver: phrase.Clip(m.GPUDriver), DriverImage: phrase.Clip(plugin.Image)}
}
