package lab

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// monitorLag is how long after Ready a node's monitor makes its first report.
const monitorLag = 500 * time.Millisecond

// A monitor is NVSentinel's GPU health monitor in one boot of one node.
type monitor struct {
	bootID   string
	readyAt  time.Time
	raisedAt time.Time // of the start-up fault
	settled  bool      // that fault has cleared
	reported *string   // the last error code; it reports changes only
}

// A healthEvent is a fatal fault or, with no code, a recovery.
type healthEvent struct{ node, code string }

func (s *Sentinel) monitor(ctx context.Context) (err error) {
	for _, node := range s.gpuNodes() {
		m := s.monitors[node.UID]
		if readyStatus(node) != corev1.ConditionTrue {
			continue
		}
		if boot := node.Status.NodeInfo.BootID; m == nil || m.bootID != boot {
			m = &monitor{bootID: boot, readyAt: time.Now()}
			s.monitors[node.UID] = m
		}
		if code, runs := s.diagnose(node.Name, m); runs && (m.reported == nil || *m.reported != code) {
			if failed := s.report(ctx, node.Name, code); failed != nil {
				err = errors.Join(err, unlessGone(failed))
				continue
			}
			m.reported, s.queue = &code, append(s.queue, healthEvent{node.Name, code})
		}
	}
	return err
}

// diagnose has the links of every node that starts train for a while.
func (s *Sentinel) diagnose(node string, m *monitor) (code string, runs bool) {
	if !m.settled && m.raisedAt.IsZero() {
		if s.held(MonitorsStart) || time.Since(m.readyAt) < monitorLag {
			return "", false
		}
		m.raisedAt = time.Now()
	}
	if m.settled = m.settled || time.Since(m.raisedAt) > s.spec.StartUp && !s.held(FaultsClear); !m.settled {
		return "DCGM_FR_NVLINK_DOWN", true
	}
	s.locked(func() { code = s.lasting[node] })
	return code, true
}

// report writes the conditions. With an IMEX daemon that the DRA driver owns,
// even a healthy node carries one fault, which is not fatal.
func (s *Sentinel) report(ctx context.Context, node, code string) error {
	now := metav1.Now()
	links := corev1.NodeCondition{
		Type: "GpuNvlinkWatch", Status: corev1.ConditionTrue, Reason: "GpuNvlinkWatchIsNotHealthy",
		Message: "ErrorCode:DCGM_FR_IMEX_UNHEALTHY GPU:0 the IMEX daemon is not ready;", LastHeartbeatTime: now, LastTransitionTime: now,
	}
	if code != "" {
		links.Message += "ErrorCode:" + code + " GPU:0 a link is down;"
	}
	memory := corev1.NodeCondition{
		Type: "GpuMemWatch", Status: corev1.ConditionFalse, Reason: "GpuMemWatchIsHealthy",
		Message: "No Health Failures", LastHeartbeatTime: now, LastTransitionTime: now,
	}
	patch := mustJSON(fields{"status": fields{"conditions": []corev1.NodeCondition{links, memory}}})
	return failure(s.lab.As(byConnectors).CoreV1().Nodes().PatchStatus(ctx, node, patch))
}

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
