package lab

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that tell a simulated kubelet what a pod's program would do.
const (
	annotationExitCode = "lab.example.com/exit-code"
	annotationLingers  = "lab.example.com/ignores-sigterm"
)

// Role is what a pod is for, as told by its containers.
type Role int

// The roles, in the order in which they depend on each other.
const (
	ToolkitPod Role = iota
	PluginPod
	DiscoveryPod
	DaemonPod
	WorkloadPod // any other pod with a resource claim
	OtherPod
)

func roleOf(pod *corev1.Pod) Role {
	for _, c := range pod.Spec.Containers {
		switch {
		case c.Name == toolkitContainer:
			return ToolkitPod
		case c.Name == pluginContainer:
			return PluginPod
		case c.Name == byDaemon:
			return DaemonPod
		case len(c.Command) > 0 && path.Base(c.Command[0]) == byGFD:
			return DiscoveryPod
		}
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		return WorkloadPod
	}
	return OtherPod
}

// podRun is what a kubelet knows of a pod in this boot.
type podRun struct {
	pod      *corev1.Pod // as last seen
	role     Role
	survivor bool // it had a container in an earlier boot
	ip       string
	wroteRV  string
	ended    bool
	warned   map[string]bool
	container

	prepared bool
	domain   string // the UID that its channel claim names
	program  program
}

// program is the memory of the process in a container, lost when that restarts.
type program struct {
	published bool
	timestamp string
	labelled  bool
	entry     *Entry // as last written
}

func (h *host) syncPods(ctx context.Context) error {
	pods := h.lab.cache.podsOn(h.Name)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(roleOf(a), roleOf(b)) })
	var errs []error
	for uid, run := range h.pods {
		if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid }) {
			continue
		}
		if err := h.end(ctx, run, 0); err != nil {
			return err
		}
		delete(h.pods, uid)
	}
	for _, pod := range pods {
		errs = append(errs, unlessGone(h.syncPod(ctx, h.runOf(pod))))
	}
	return errors.Join(errs...)
}

func (h *host) runOf(pod *corev1.Pod) *podRun {
	run := h.pods[pod.UID]
	if run == nil {
		run = &podRun{role: roleOf(pod), warned: map[string]bool{}}
		run.survivor = run.inherit(pod, h.clock())
		h.pods[pod.UID] = run
	}
	run.pod = pod
	return run
}

func (h *host) syncPod(ctx context.Context, run *podRun) error {
	pod := run.pod
	switch {
	case finished(pod):
		if err := h.end(ctx, run, 0); err != nil || pod.DeletionTimestamp == nil {
			return err
		}
		return h.finishDeletion(ctx, pod)
	case pod.DeletionTimestamp != nil && (pod.Annotations[annotationLingers] == "" || h.due(pod.DeletionTimestamp.Time)):
		return h.finish(ctx, run, 0) // A real kubelet, too, reports a final phase before it deletes.
	case run.survivor && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return h.finish(ctx, run, exitUnknown)
	case pod.Annotations[annotationExitCode] != "":
		code, _ := strconv.Atoi(pod.Annotations[annotationExitCode])
		return h.finish(ctx, run, int32(code))
	case h.faultOf(run) == Stale && run.survivor:
		return h.report(ctx, run, h.staleStatus(pod))
	}
	h.advance(ctx, run)
	if err := h.report(ctx, run, h.podStatus(run)); err != nil || !run.reportedIn(run.pod) {
		return err
	}
	return h.runProgram(ctx, run)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (h *host) faultOf(run *podRun) ContainerFault {
	if h.fault.SurvivorsOnly && !run.survivor {
		return Runs
	}
	fault := [...]ContainerFault{h.fault.Toolkit, h.fault.Plugin, h.fault.Discovery, h.fault.Daemon, h.fault.Workload, Runs}[run.role]
	if fault == Runs && h.lostCDI(run) {
		return CreateError
	}
	return fault
}

// lostCDI is true of a claim that an old plugin takes for prepared, though its files went with the last boot.
func (h *host) lostCDI(run *podRun) bool {
	return run.survivor && len(run.pod.Spec.ResourceClaims) > 0 && h.install != nil && h.install.before(V0_4) && !h.install.KeepsCDI
}

// runProgram does what the program in a running container would.
func (h *host) runProgram(ctx context.Context, run *podRun) error {
	if !run.running || run.doomed || h.install == nil {
		return nil
	}
	switch run.role {
	case ToolkitPod:
		run.program.published = true
		return nil
	case PluginPod:
		return h.runPlugin(ctx, run)
	case DiscoveryPod:
		return h.runDiscovery(ctx, run)
	case DaemonPod:
		return h.runDaemon(ctx, run)
	default:
		return nil
	}
}

// end lets a pod's program clean up, as on SIGTERM, and stops it for good.
func (h *host) end(ctx context.Context, run *podRun, code int32) (err error) {
	if run.ended {
		return nil
	}
	if run.running && h.install != nil {
		switch run.role {
		case PluginPod:
			err = h.stopPlugin(ctx)
		case DiscoveryPod:
			err = h.stopDiscovery(ctx)
		case DaemonPod:
			err = h.stopDaemon(ctx, run)
		}
	}
	if err = unlessGone(err); err != nil {
		return err
	}
	if !run.running && run.pod.Annotations[annotationExitCode] == "" {
		code = cmp.Or(code, exitKilled)
	}
	run.exit(code, h.clock())
	run.ended = true
	return nil
}

func (h *host) finish(ctx context.Context, run *podRun, code int32) error {
	if err := h.end(ctx, run, code); err != nil {
		return err
	}
	return h.report(ctx, run, h.podStatus(run))
}

func (h *host) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil // Only a finalizer still holds it.
	}
	err := h.lab.As(byKubelet).CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	})
	if apierrors.IsConflict(err) {
		return nil // Its replacement has the name now.
	}
	return err
}

// terminatePods is the kubelet's graceful shutdown: workloads first, the driver last.
func (h *host) terminatePods(ctx context.Context) error {
	pods := h.lab.cache.podsOn(h.Name)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(roleOf(b), roleOf(a)) })
	for _, pod := range pods {
		run := h.pods[pod.UID]
		if run == nil || finished(pod) || run.ended && run.wroteRV == pod.ResourceVersion {
			continue
		}
		run.pod = pod
		if err := h.end(ctx, run, exitTerminated); err != nil {
			return err
		}
		status := h.podStatus(run)
		status.Reason, status.Message = "Terminated", "Pod was terminated in response to imminent node shutdown."
		h.setCondition(&status, corev1.DisruptionTarget, true, corev1.PodReasonTerminationByKubelet)
		if err := unlessGone(h.report(ctx, run, status)); err != nil {
			return err
		}
	}
	return nil
}
