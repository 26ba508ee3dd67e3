package lab

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// monitorLag is how long after Ready a node's monitor makes its first report.
const monitorLag = 500 * time.Millisecond

const monitorName = "gpu-health-monitor"

func monitorSet() *appsv1.DaemonSet {
	return newDaemonSet(monitorName, map[string]string{"app.kubernetes.io/name": monitorName}, corev1.PodSpec{
		NodeSelector: map[string]string{labelGPUs: "true"}, Tolerations: tolerateGPUs,
		Containers: []corev1.Container{{Name: monitorName, Image: "registry.example.com/" + monitorName + ":v1"}},
	})
}

func isMonitor(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Name == monitorName }

func (s *Sentinel) awaitMonitors(ctx context.Context) error {
	runs := func(pod *corev1.Pod) bool { return isMonitor(pod) && PodReady(pod) && pod.DeletionTimestamp == nil }
	return until(ctx, "the monitors' pods", func() bool {
		return !slices.ContainsFunc(s.gpuNodes(), func(n *corev1.Node) bool {
			return readyStatus(n) == corev1.ConditionTrue && !slices.ContainsFunc(s.lab.cache.podsOn(n.Name), runs)
		})
	})
}

// monitorIsHeld has the tray look again soon, since nothing tells it of a release.
func (h *host) monitorIsHeld(run *podRun) bool {
	s := h.lab.sentinel.Load()
	return s != nil && isMonitor(run.pod) && s.held(MonitorsStart) && !h.due(time.Now().Add(50*time.Millisecond))
}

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
			m = &monitor{bootID: boot, readyAt: time.Now(), settled: s.spec.Faultless}
			s.monitors[node.UID] = m
		}
		if code, runs := s.diagnose(node.Name, m); runs && (m.reported == nil || *m.reported != code) {
			if failed := s.report(ctx, node, code); failed != nil {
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

// report writes the conditions that have changed. With an IMEX daemon that the
// DRA driver owns, even a healthy node carries one fault, which is not fatal.
func (s *Sentinel) report(ctx context.Context, node *corev1.Node, code string) error {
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
	changed := slices.DeleteFunc([]corev1.NodeCondition{links, memory}, func(c corev1.NodeCondition) bool {
		return slices.ContainsFunc(node.Status.Conditions, func(had corev1.NodeCondition) bool { return had.Type == c.Type && had.Message == c.Message })
	})
	if len(changed) == 0 {
		return nil
	}
	patch := mustJSON(fields{"status": fields{"conditions": changed}})
	return errOf(s.lab.As(byConnectors).CoreV1().Nodes().PatchStatus(ctx, node.Name, patch))
}
