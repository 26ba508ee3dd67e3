package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	exitKilled     = 137
	exitTerminated = 143
	exitUnknown    = 255 // what a runtime reports of a container that a reboot took

	crashAfter   = 200 * time.Millisecond
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 30 * time.Second

	createError = "failed to generate container spec: CDI device injection failed: unresolvable CDI devices"
)

// container is the state that all containers of a simulated pod share.
type container struct {
	id             string
	running, ready bool
	doomed         bool // it is about to crash
	startedAt      metav1.Time
	restarts       int32
	crashes        int
	changeAt       time.Time // when it crashes, or may start again
	waiting        corev1.ContainerStateWaiting
	last           *corev1.ContainerStateTerminated
}

// inherit takes over the container that an earlier boot left in a pod's status, if there is one.
func (c *container) inherit(pod *corev1.Pod, now metav1.Time) bool {
	if len(pod.Status.ContainerStatuses) == 0 || pod.Status.ContainerStatuses[0].ContainerID == "" {
		return false
	}
	old := pod.Status.ContainerStatuses[0]
	c.id, c.restarts = old.ContainerID, old.RestartCount
	if old.State.Running != nil {
		c.startedAt = old.State.Running.StartedAt
	}
	c.exit(exitUnknown, now)
	return true
}

func (c *container) exit(code int32, now metav1.Time) {
	reason := cmp.Or(map[int32]string{0: "Completed", exitUnknown: "Unknown"}[code], "Error")
	c.last = &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, ContainerID: c.id, StartedAt: c.startedAt, FinishedAt: now}
	c.running, c.ready = false, false
}

// reportedIn tells whether the API shows this container, so that nothing which its program writes comes first.
func (c *container) reportedIn(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].ContainerID == c.id
}

// advance moves a pod's container on as far as time, gates and faults allow.
func (h *host) advance(ctx context.Context, run *podRun) {
	fault := h.faultOf(run)
	crashing := fault == CrashLoop || fault == CrashesThrice && run.crashes < 3
	if !run.running {
		if !h.mayRun(ctx, run) {
			return
		}
		h.startContainer(run)
	}
	if run.doomed = crashing; crashing {
		if h.due(run.changeAt) {
			h.crash(ctx, run)
		}
		return
	}
	switch {
	case fault == Unready:
		run.ready = false
		h.warnOnce(ctx, run, "Unhealthy", "Startup probe failed: the check exited with status 1")
	case run.role == DaemonPod && !run.ready:
		run.ready = run.agent.published && !h.held(DaemonReady) && h.recovered(daemonHealthyAt)
	default:
		run.ready = true
	}
	if run.role == DaemonPod {
		run.ip = cmp.Or(h.fault.DaemonIP, run.ip)
	}
}

func (h *host) mayRun(ctx context.Context, run *podRun) bool {
	if node := h.Node(); node == nil || readyStatus(node) != corev1.ConditionTrue {
		return false
	}
	if !h.prepareClaims(ctx, run) {
		return false
	}
	at := [...]float64{pluginAt, discoveryAt, daemonAt, workloadAt, nodeReadyAt}[run.role]
	gate := map[Role]Step{PluginPod: PluginUp, DiscoveryPod: LabelPublished, WorkloadPod: WorkloadReady}[run.role]
	if !h.recovered(at) || h.held(gate) || !h.due(run.changeAt) {
		return false
	}
	if h.faultOf(run) == CreateError {
		run.waiting = corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: createError}
		h.warnOnce(ctx, run, "Failed", "Error: "+createError)
		return false
	}
	return true
}

func (h *host) startContainer(run *podRun) {
	if run.id != "" {
		run.restarts++
	}
	if run.ip == "" && h.fault.SameIPs {
		run.ip = run.pod.Status.PodIP
	}
	if run.ip == "" {
		run.ip = h.lab.newIP()
	}
	var id [32]byte
	_, _ = rand.Read(id[:]) // Never fails.
	run.id, run.running, run.startedAt = "containerd://"+hex.EncodeToString(id[:]), true, h.clock()
	run.changeAt, run.agent = time.Now().Add(crashAfter), agent{}
}

func (h *host) crash(ctx context.Context, run *podRun) {
	run.exit(1, h.clock())
	backOff := min(firstBackOff<<min(run.crashes, 10), maxBackOff)
	run.crashes++
	run.changeAt = time.Now().Add(backOff)
	h.due(run.changeAt)
	name := run.pod.Spec.Containers[0].Name
	run.waiting = corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off " + backOff.String() + " restarting failed container=" + name}
	h.warnOnce(ctx, run, "BackOff", "Back-off restarting failed container "+name+" in pod "+run.pod.Name)
}

func (h *host) warnOnce(ctx context.Context, run *podRun, reason, message string) {
	if !run.warned[reason] {
		run.warned[reason] = true
		pod := run.pod
		h.warn(ctx, corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, reason, message)
	}
}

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
	status.HostIP, status.HostIPs = h.address, []corev1.HostIP{{IP: h.address}}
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
