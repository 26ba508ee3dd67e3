package lab

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// handleEvents is fault-quarantine. It looks at the breaker before each event,
// so a trip shows only with the event after the one that earned it. Once
// tripped it handles nothing, not even a recovery.
func (s *Sentinel) handleEvents(ctx context.Context) error {
	for len(s.queue) > 0 && !s.held(EventsHandled) && !s.Tripped() {
		if n := s.Quarantines(); n > 0 && n*100 >= len(s.gpuNodes())*s.spec.Percentage {
			return s.Trip(ctx)
		}
		if err := unlessGone(s.handle(ctx, s.queue[0])); err != nil {
			return err
		}
		s.queue = s.queue[1:]
	}
	return nil
}

// Trip trips the breaker.
func (s *Sentinel) Trip(ctx context.Context) error {
	breakers := s.lab.As(byQuarantine).CoreV1().ConfigMaps(sentinelNamespace)
	_, err := breakers.Patch(ctx, breakerName, types.MergePatchType, mustJSON(fields{"data": fields{"status": "TRIPPED"}}), metav1.PatchOptions{})
	s.locked(func() { s.tripped = s.tripped || err == nil })
	return err
}

// handle reads the opt-out label as it is now, and not as it was at the fault.
func (s *Sentinel) handle(ctx context.Context, event healthEvent) error {
	nodes := s.lab.As(byQuarantine).CoreV1().Nodes()
	node, err := nodes.Get(ctx, event.node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	fatal := event.code != ""
	acts := fatal && (s.spec.IgnoresLabel || node.Labels[LabelManaged] != "false")
	if acts || !fatal && node.Annotations[AnnotationQuarantine] != "" {
		if _, err := nodes.Patch(ctx, event.node, types.MergePatchType, quarantinePatch(event), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	s.locked(func() {
		if fatal {
			s.handled++
		}
		if acts {
			s.quarantined[event.node] = true
		}
	})
	return nil
}

// quarantinePatch opens a quarantine for a fault, and closes it for a recovery.
func quarantinePatch(event healthEvent) []byte {
	const audit = "k8saas.nvidia.com/"
	now, open := time.Now().UTC().Format("2006-01-02T15-04-05Z"), event.code != ""
	when := func(set bool, value string) *string {
		if set {
			return &value
		}
		return nil
	}
	faults := mustJSON([]fields{{"agent": "gpu-health-monitor", "checkName": "GpuNvlinkWatch", "isFatal": true, "errorCode": []string{event.code}, "nodeName": event.node}})
	return mustJSON(fields{
		"spec": fields{"unschedulable": open},
		"metadata": fields{
			"annotations": fields{AnnotationQuarantine: when(open, string(faults)), AnnotationQuarantine + "IsCordoned": when(open, "True")},
			"labels": fields{
				"dgxc.nvidia.com/nvsentinel-state": when(open, "quarantined"),
				audit + "cordon-by":                when(open, "NVSentinel"),
				audit + "cordon-reason":            when(open, "GPU-fatal-error-ruleset"),
				audit + "cordon-timestamp":         when(open, now),
				audit + "uncordon-by":              when(!open, "NVSentinel"),
				audit + "uncordon-timestamp":       when(!open, now),
			},
		},
	})
}
