package main

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/lab"
)

const pollInterval = 5 * time.Second

// stageTimes says when each stage came to hold.
type stageTimes map[api.Stage]time.Time

// A poller is the baseline: a reimplementation of the wait in NVIDIA's own
// SDN20-02 check. It keeps one connection, where the original starts kubectl
// for every read.
type poller struct{ lab.Client }

func newPoller(config *rest.Config) poller {
	return poller{lab.Client{Interface: kubernetes.NewForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config)}}
}

// follow waits for the tray's next reset, whoever sends it. Then it polls at
// once, and sleeps after each poll. A stage is latched at first sight, with the
// time of that poll's read of the node.
func (p poller) follow(ctx context.Context, tray *lab.Tray, after time.Time) (stageTimes, error) {
	if err := tray.AwaitAfter(ctx, lab.ResetReceived, after); err != nil {
		return nil, err
	}
	before, domain := tray.Node(), tray.Domain() // A hard reset changes neither.
	seen := stageTimes{}
	for {
		at, holding := p.poll(ctx, before, domain)
		for stage, holds := range holding {
			if holds && seen[stage].IsZero() {
				seen[stage] = at
			}
		}
		if len(seen) == len(api.AllStages()) {
			return seen, nil
		}
		if err := lab.Pause(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// poll makes one request until the boot ID has changed, and three after. An
// error costs only this poll.
func (p poller) poll(ctx context.Context, before *corev1.Node, domain *lab.Domain) (time.Time, map[api.Stage]bool) {
	node, err := p.CoreV1().Nodes().Get(ctx, before.Name, metav1.GetOptions{})
	at := time.Now()
	if err != nil || node.Status.NodeInfo.BootID == "" || node.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID {
		return at, nil
	}
	holding := map[api.Stage]bool{
		api.RebootConfirmed:        true,
		api.NodeRegistered:         registered(node),
		api.CliqueLabelRepublished: republished(before.Labels, node.Labels),
	}
	status, err := p.domainStatus(ctx, domain)
	if err != nil {
		return at, holding
	}
	_, listed := status.Entry(node.Name)
	holding[api.DomainReady] = listed && !slices.ContainsFunc(status.Nodes, func(e lab.Entry) bool { return e.Status != "Ready" })
	daemons, err := p.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: lab.LabelDomain + "=" + string(domain.UID)})
	holding[api.DaemonRescheduled] = err == nil && slices.ContainsFunc(daemons.Items, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == node.Name && pod.DeletionTimestamp == nil && lab.PodReady(&pod)
	})
	return at, holding
}

func (p poller) domainStatus(ctx context.Context, domain *lab.Domain) (lab.DomainStatus, error) {
	var now lab.Domain
	object, err := p.Dynamic.Resource(lab.Domains).Namespace(domain.Namespace).Get(ctx, domain.Name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &now)
	}
	return now.Status, err
}

func registered(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func republished(before, now map[string]string) bool {
	was, stamp := before[lab.LabelTimestamp], now[lab.LabelTimestamp]
	return now[lab.LabelClique] == before[lab.LabelClique] && (was == "" || stamp != "" && stamp != was)
}
