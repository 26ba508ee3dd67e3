package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	began          time.Time // on the lab's clock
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
		run.ready = run.program.published && !h.held(DaemonReady) && h.recovered(daemonHealthyAt)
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
	if h.awaitsToolkit(run.role) || h.monitorIsHeld(run) || !h.prepareClaims(ctx, run) {
		return false
	}
	at := [...]float64{nodeReadyAt, pluginAt, discoveryAt, daemonAt, workloadAt, nodeReadyAt}[run.role]
	gate := map[Role]Step{PluginPod: PluginUp, DiscoveryPod: LabelPublished, WorkloadPod: WorkloadReady}[run.role]
	if !h.recovered(at) || h.held(gate) || !h.due(run.changeAt) {
		return false
	}
	if h.faultOf(run) == CreateError {
		if !run.warned["Failed"] {
			h.truth.record(Fact{Step: Stuck, Sent: time.Now(), What: run.pod.Namespace + "/" + run.pod.Name})
		}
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
	run.began = time.Now()
	run.changeAt, run.program = time.Now().Add(crashAfter), program{}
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
