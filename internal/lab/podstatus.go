package lab

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (h *host) podStatus(run *podRun) corev1.PodStatus {
	status := *run.pod.Status.DeepCopy()
	switch {
	case run.ended && run.last.ExitCode == 0:
		status.Phase = corev1.PodSucceeded
	case run.ended:
		status.Phase = corev1.PodFailed
	case run.id != "":
		status.Phase = corev1.PodRunning
	}
	if status.StartTime == nil {
		status.StartTime = new(h.clock())
	}
	status.HostIP, status.HostIPs = loopback, []corev1.HostIP{{IP: loopback}}
	if run.ip != "" {
		status.PodIP, status.PodIPs = run.ip, []corev1.PodIP{{IP: run.ip}}
	}
	status.ContainerStatuses = nil
	for _, c := range run.pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, run.containerStatus(c))
	}
	h.setCondition(&status, corev1.PodInitialized, true, "")
	h.setReady(&status, run.ready)
	return status
}

func (run *podRun) containerStatus(c corev1.Container) corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name: c.Name, Image: c.Image, ContainerID: run.id,
		Ready: run.ready, Started: new(run.running), RestartCount: run.restarts,
	}
	switch {
	case run.running:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: run.startedAt}
		status.LastTerminationState.Terminated = run.last
	case run.ended, run.last != nil && run.waiting.Reason == "":
		status.State.Terminated = run.last
	default:
		status.State.Waiting = new(cmp.Or(run.waiting, corev1.ContainerStateWaiting{Reason: "ContainerCreating"}))
		status.LastTerminationState.Terminated = run.last
	}
	return status
}

// staleStatus repeats the old boot's status, undoing the control plane's doubts.
func (h *host) staleStatus(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	h.setReady(&status, true)
	return status
}

func (h *host) setReady(status *corev1.PodStatus, ready bool) {
	reason := "ContainersNotReady"
	if ready {
		reason = ""
	}
	h.setCondition(status, corev1.ContainersReady, ready, reason)
	h.setCondition(status, corev1.PodReady, ready, reason)
}

func (h *host) setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason string) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: h.clock()}
	if holds {
		want.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, want)
	} else if status.Conditions[i].Status != want.Status {
		status.Conditions[i] = want
	}
}

// report writes a pod's status if the API shows another.
func (h *host) report(ctx context.Context, run *podRun, status corev1.PodStatus) error {
	old := run.pod
	if old.ResourceVersion == run.wroteRV || equality.Semantic.DeepEqual(status, old.Status) {
		return nil
	}
	h.expose() // Whoever learns of the container can reach it.
	updated := old.DeepCopy()
	updated.Status = status
	sent := time.Now()
	updated, err := h.lab.As(byKubelet).CoreV1().Pods(old.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	if run.ready && (!PodReady(old) || !run.reportedIn(old)) {
		if run.role == DaemonPod {
			h.truth.note(DaemonReady, sent)
		} else if run.domain != "" {
			h.truth.note(WorkloadReady, sent)
		}
	}
	run.pod, run.wroteRV = updated, old.ResourceVersion
	return nil
}

// PodReady reports whether a pod, which may be nil, reads Ready.
func PodReady(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
