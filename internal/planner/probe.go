package planner

import (
	"context"
	"fmt"
	"sync"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/kube"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/site"
)

// admissions tries each kind of probe once, so a fleet of like racks costs one dry run.
func admissions(ctx context.Context, s *site.Site) func(footprint.Probe) footprint.Admission {
	var tried sync.Map
	return func(p footprint.Probe) footprint.Admission {
		try, _ := tried.LoadOrStore(p.Likeness(), sync.OnceValue(func() footprint.Admission {
			admission, err := s.TryProbe(ctx, p)
			if err != nil { // the run tries again before it makes its probe
				admission.Untried = phrase.Clip(err.Error())
			}
			return admission
		}))
		return try.(func() footprint.Admission)()
	}
}

// tryProbe spares the cluster a dry run that another guard makes pointless.
func (v view) tryProbe(d *draft, members []string) {
	if !d.Exemption.Probe || len(members) == 0 || len(v.Forbidden) > 0 || d.Subject.Driver.Mode != api.DriverManagedMode {
		return
	}
	admission := v.admit(site.ProbeOf(v.config, d.Spec, v.Pick(members)))
	d.ProbeRefusal = site.Refusal(admission)
	if admission.Untried != "" && d.Holder.Workflow == gate.CheckCommand { // a run will find out
		d.plan.Warnings = append(d.plan.Warnings, api.Warning{Code: api.WarnProbeUntried,
			Message: "whether the probe's pod would be admitted is unknown: " + admission.Untried + "; `rejoin check --probe` finds out"})
	}
	plugin, _, _ := kube.KubeletPlugin.On(v.Pods[d.Subject.Node])
	if len(plugin.PullSecrets) > 0 && !admission.HasPullSecrets && v.config.Probe.Image == "" {
		d.plan.Warnings = append(d.plan.Warnings, api.Warning{Code: api.WarnNoPullSecret, Message: fmt.Sprintf(
			"the probe runs the driver's image without its pull secrets (%s), which from Kubernetes 1.35 even a cached image may need; "+
				"copy them from the namespace %s to %s, and name them in probe.image_pull_secrets", phrase.List(plugin.PullSecrets), plugin.Namespace, v.config.Namespace)})
	}
}
