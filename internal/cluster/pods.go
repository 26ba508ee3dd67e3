package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rejoin/rejoin/internal/kube"
)

func convertPod(pod *corev1.Pod) kube.Pod {
	p := kube.Pod{
		Meta: meta(kube.KindPod, pod), Node: pod.Spec.NodeName, IP: pod.Status.PodIP, Labels: pod.Labels,
		Finished:       finished(pod),
		Containers:     convertContainers(pod.Spec.Containers, pod.Status.ContainerStatuses),
		InitContainers: convertContainers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses),
		Claims:         podClaims(pod),
		Placement:      placement(pod.Spec, ""), // the scheduler's choice binds no replacement
	}
	readDevices(&p, pod)
	for _, secret := range pod.Spec.ImagePullSecrets {
		p.PullSecrets = append(p.PullSecrets, secret.Name)
	}
	switch p.Owner.Kind {
	case kube.KindDaemonSet:
		p.Revision = pod.Labels["pod-template-generation"]
	case kube.KindStatefulSet:
		p.Revision = pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	}
	for _, condition := range pod.Status.Conditions {
		switch holds := condition.Status == corev1.ConditionTrue; {
		case condition.Type == corev1.PodReady:
			p.Ready, p.ReadySince = holds, condition.LastTransitionTime.Time
		case condition.Type == corev1.DisruptionTarget && holds:
			p.Disruption = condition.Reason
		}
	}
	return p
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// convertWatchedPod also reads who has written to the pod.
func convertWatchedPod(pod *corev1.Pod) kube.Pod {
	p := convertPod(pod)
	p.Meta = authoredMeta(kube.KindPod, pod)
	return p
}

// placement takes the node that a pod is bound to apart from its spec.
func placement(spec corev1.PodSpec, nodeName string) (p kube.Placement) {
	selector, affinity := spec.NodeSelector, spec.Affinity
	required := sync.OnceValue(func() nodeaffinity.RequiredNodeAffinity {
		return nodeaffinity.NewRequiredNodeAffinity(selector, affinity)
	})
	p.Matches = func(n kube.Node) bool {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
		matches, err := required().Match(&node)
		return matches && err == nil && (nodeName == "" || nodeName == n.Name)
	}
	p.Keys = slices.Collect(maps.Keys(selector))
	if affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, expression := range term.MatchExpressions {
				p.Keys = append(p.Keys, expression.Key)
			}
		}
	}
	p.StaysInClique = affinity != nil && affinity.PodAffinity != nil && slices.ContainsFunc(
		affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == kube.CliqueLabel })
	return p
}

func podClaims(pod *corev1.Pod) (claims []kube.PodClaim) {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			claims = append(claims, kube.PodClaim{Name: *claim.ResourceClaimName})
		}
		for _, status := range pod.Status.ResourceClaimStatuses {
			if status.Name == claim.Name && status.ResourceClaimName != nil && claim.ResourceClaimTemplateName != nil {
				claims = append(claims, kube.PodClaim{Name: *status.ResourceClaimName, Template: *claim.ResourceClaimTemplateName})
			}
		}
	}
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		claims = append(claims, kube.PodClaim{Name: extended.ResourceClaimName})
	}
	return claims
}

func convertContainers(specs []corev1.Container, statuses []corev1.ContainerStatus) (all []kube.Container) {
	for _, spec := range specs {
		c := kube.Container{Name: spec.Name, Image: spec.Image, Argv: slices.Concat(spec.Command, spec.Args), EnvFrom: len(spec.EnvFrom) > 0}
		for _, v := range spec.Env {
			c.Env = append(c.Env, kube.Variable{Name: v.Name, Value: v.Value, Indirect: v.ValueFrom != nil})
		}
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			status := statuses[i]
			c.ID, c.Ready, c.Restarts, c.State = status.ContainerID, status.Ready, status.RestartCount, describeState(status)
			if waiting := status.State.Waiting; waiting != nil {
				c.Waiting = waiting.Reason
			}
			if running := status.State.Running; running != nil {
				c.Running, c.StartedAt = true, running.StartedAt.Time
			}
		}
		all = append(all, c)
	}
	return all
}

func describeState(status corev1.ContainerStatus) (text string) {
	switch state := status.State; {
	case state.Terminated != nil:
		return fmt.Sprintf("exited with code %d, %s", state.Terminated.ExitCode, state.Terminated.Reason)
	case state.Waiting != nil:
		text = strings.TrimSuffix("waiting, "+state.Waiting.Reason+": "+state.Waiting.Message, ": ")
	case status.Ready:
		return "running"
	default:
		text = "running, not ready"
	}
	if last := status.LastTerminationState.Terminated; last != nil {
		text += fmt.Sprintf(", last exit code %d", last.ExitCode)
	}
	return text
}

func convertEvent(event *corev1.Event) kube.Event {
	about := event.InvolvedObject
	e := kube.Event{About: kube.Ref{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}, Reason: event.Reason, Message: event.Message}
	if e.At = event.FirstTimestamp.Time; e.At.IsZero() {
		e.At = event.EventTime.Time
	}
	return e
}
