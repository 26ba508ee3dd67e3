package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rejoin/rejoin/internal/kube"
)

func TestWaitQuotesWhyNoPodHasCome(t *testing.T) {
	for name, c := range map[string]struct {
		event  kube.Event
		quoted bool
	}{
		"the workload's pod is refused": {kube.Event{About: ref(kube.KindDaemonSet, workload), Reason: "FailedCreate"}, true},
		"the daemon is refused":         {kube.Event{About: ref(kube.KindDaemonSet, daemon), Reason: "FailedCreate"}, true},
		"it fits no node":               {kube.Event{About: ref(kube.KindPod, workload+"-x7k2p"), Reason: "FailedScheduling"}, true},
		"another's pod is refused":      {kube.Event{About: ref(kube.KindDaemonSet, "other"), Reason: "FailedCreate"}, false},
		"another's pod fits no node":    {kube.Event{About: ref(kube.KindPod, "other-x7k2p"), Reason: "FailedScheduling"}, false},
		"it has found a node since":     {kube.Event{About: ref(kube.KindPod, "daemon-of-peer"), Reason: "FailedScheduling"}, false},
	} {
		strike := func(w *world) {
			c.event.Message, c.event.At = "why", w.now
			w.controller(daemon).Selector, w.Events = kube.DomainLabel+"="+domainUID, []kube.Event{c.event}
			w.Pods = slices.DeleteFunc(w.Pods, func(p kube.Pod) bool { return p.Name == daemon || p.Name == workload })
		}
		var want []string
		if c.quoted {
			want = []string{c.event.Reason + ": why"}
		}
		before := healthy()
		strike(before)
		_, forming := Capture(before.subject, before.Snapshot, before.now.Add(time.Minute))
		assert.Equal(t, want, forming.Events, "%s, before the reboot", name)

		after := rebooting(t).play(strike)
		assert.Equal(t, want, after.ledger.scene(after.Snapshot, after.now).daemonRescheduled().Events, "%s, after it", name)
	}
}
