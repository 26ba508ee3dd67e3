package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/kube"
)

// A step is one named event of a recovery.
type step struct {
	name string
	event
}

// recovery is a healthy one, in its usual order.
var recovery = []step{
	{"boot", boots}, {"ready", turnsReady},
	{plugin, starts(plugin)}, {"slice", publishesSlice},
	{discovery, starts(discovery)}, {"stamp", stamps},
	{daemon, starts(daemon)}, {"entry", updatesEntry},
	{workload, starts(workload)},
}

// recovers is the recovery without the named steps.
func recovers(without ...string) (events []event) {
	for _, s := range recovery {
		if !slices.Contains(without, s.name) {
			events = append(events, s.event)
		}
	}
	return events
}

// recoversThen is a whole recovery, and more before it has settled.
func recoversThen(more ...event) []event { return append(recovers(), more...) }

// amid is a recovery with more events once the node is Ready.
func amid(more ...event) []event { return slices.Insert(recovers(), 2, more...) }

func together(events ...event) event {
	return func(w *world) {
		for _, e := range events {
			if e != nil {
				e(w)
			}
		}
	}
}

func after(d time.Duration) event { return func(w *world) { w.now = w.now.Add(d - time.Second) } }

func goesDown(w *world) { w.node().Ready = false }

// boots leaves pods, labels and entries as the last boot had them.
func boots(w *world) {
	w.boot++
	n := w.node()
	n.BootID, n.Ready, w.Slices, w.bootedAt = fmt.Sprint("n1-boot-", w.boot), false, nil, w.nodeClock()
	w.Events = append(w.Events, kube.Event{About: n.Ref(), Reason: "Rebooted", Message: "Node n1 has been rebooted, boot id: " + n.BootID, At: w.nodeClock()})
}

func dropsEvents(w *world) { w.Events = nil }

func turnsReady(w *world) { w.node().Ready, w.node().ReadySince = true, w.nodeClock() }

func starts(name string) event {
	return func(w *world) {
		p := w.pod(name)
		c := p.Containers[0]
		c.ID, c.Running, c.Ready, c.StartedAt, c.Waiting, c.State = w.newID(name), true, true, w.nodeClock(), "", "running"
		c.Restarts++
		p.Containers, p.Ready, p.ReadySince, p.IP = []kube.Container{c}, true, w.nodeClock(), w.address()
	}
}

func crashes(name string) event {
	return func(w *world) {
		p := w.pod(name)
		c := p.Containers[0]
		c.Running, c.Ready, c.Waiting, c.State = false, false, "CrashLoopBackOff", "waiting, CrashLoopBackOff, last exit code 1"
		p.Containers, p.Ready = []kube.Container{c}, false
		w.Events = append(w.Events, kube.Event{About: p.Ref, Reason: "BackOff", Message: "Back-off restarting failed container", At: w.nodeClock()})
	}
}

func publishesSlice(w *world) {
	w.Slices = []kube.Slice{{Meta: kube.Meta{UID: w.newID("slice"), Created: w.now}, Driver: kube.DomainDriver, Devices: 2}}
}

func stamps(w *world) { labelled("nfd-master", kube.StampLabel, fmt.Sprint(w.nodeClock().Unix()))(w) }

func updatesEntry(w *world) { entry(0, func(e *kube.Entry) { e.IP = w.address() })(w) }

// entry edits a member's line in the domain's status and in its clique object.
func entry(member int, edit func(*kube.Entry)) event {
	return func(w *world) {
		edit(&w.domain().Entries[member])
		w.domain().StatusAt = w.now
		for i := range w.Cliques {
			edit(&w.Cliques[i].Entries[member])
		}
	}
}

func labelled(manager, key, value string) event {
	return func(w *world) {
		w.node().Labels[key], w.node().Writes.Labels[key] = value, []kube.Write{{Manager: manager, At: w.now}}
	}
}

func unlabelled(key string) event {
	return func(w *world) {
		delete(w.node().Labels, key)
		delete(w.node().Writes.Labels, key)
	}
}

func cordoned(manager string) event {
	return func(w *world) {
		w.node().Unschedulable, w.node().Writes.Unschedulable = true, []kube.Write{{Manager: manager, At: w.now}}
	}
}

func uncordoned(w *world) { w.node().Unschedulable, w.node().Writes.Unschedulable = false, nil }

func tainted(manager, key string) event {
	return func(w *world) {
		w.node().Taints, w.node().Writes.Taints = []kube.Taint{{Key: key, Effect: "NoSchedule"}}, []kube.Write{{Manager: manager, At: w.now}}
	}
}

func untainted(w *world) { w.node().Taints, w.node().Writes.Taints = nil, nil }

// rolledOut is a change to a DaemonSet's template.
func rolledOut(manager, name string) event {
	return func(w *world) {
		c := w.controller(name)
		c.Generation++
		c.Revision, c.SpecWrites = w.newID("revision"), append(c.SpecWrites, kube.Write{Manager: manager, At: w.now})
	}
}

func deleted(name string) event { return func(w *world) { w.pod(name).Terminating = true } }

func replaced(name string) event {
	return func(w *world) {
		p := w.pod(name)
		p.UID, p.Terminating, p.Finished, p.Disruption, p.Revision = w.newID(name), false, false, "", w.controller(name).Revision
	}
}

func recreated(manager string, pick func(*world) *kube.Meta) event {
	return func(w *world) {
		m := pick(w)
		m.UID, m.SpecWrites = w.newID(m.Name), []kube.Write{{Manager: manager, At: w.now}}
	}
}

// rebuilt replaces the domain, and has the claim and the daemon follow.
func rebuilt(manager string) event {
	return func(w *world) {
		recreated(manager, func(w *world) *kube.Meta { return &w.domain().Meta })(w)
		uid := w.domain().UID
		w.Claims[0].DomainUID, w.pod(daemon).Labels[kube.DomainLabel], w.Cliques[0].Name = uid, uid, uid+"."+clique
		w.peersDaemon().Labels[kube.DomainLabel] = uid
	}
}

func dies(node string) event { return func(w *world) { w.diedAt[node] = w.now } }

func swapped(w *world) { w.node().SystemUUID = "another-machine" }

const otherDriver = "590.44.01"

func runsDriver(version string) event { return labelled("nfd-master", driverLabel, version) }

// runs puts a DaemonSet and its pod on the target.
func runs(name string) event {
	return func(w *world) {
		w.Pods = append(w.Pods, healthyPod(name, kube.Container{Name: "main"}))
		w.Controllers = append(w.Controllers, kube.Controller{Meta: object(kube.KindDaemonSet, name, "helm")})
	}
}

// The setups.

func driverPublishes(w *world) { w.subject.Driver.Publisher = api.Driver }

func noTimestamp(w *world) {
	unlabelled(kube.StampLabel)(w)
	w.subject.Driver.Indirect, w.Features = true, []kube.Feature{{Clique: clique}}
}

// oldDriver has no clique objects, and daemons that do not label their pods.
func oldDriver(w *world) {
	w.Cliques = nil
	delete(w.pod(daemon).Labels, kube.DaemonCliqueLabel)
}

func skewed(d time.Duration) event { return func(w *world) { w.skew = d } }
