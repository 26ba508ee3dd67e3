package scenario

import (
	"context"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/redfish"
)

// Action is one step of a script. Unless it says otherwise, it acts on the target.
type Action func(context.Context, *lab.Rack) error

func perform(ctx context.Context, r *lab.Rack, actions []Action) error {
	for _, action := range actions {
		if err := action(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// stand leaves a state in place for long enough that any watcher has seen it.
func stand(ctx context.Context, _ *lab.Rack) error { return lab.Pause(ctx, 2*time.Second) }

func await(steps ...lab.Step) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().Await(ctx, steps...) }
}

func until(holds func(*lab.Tray) bool) Action {
	return func(ctx context.Context, r *lab.Rack) error {
		for !holds(r.Target()) {
			if err := lab.Pause(ctx, 50*time.Millisecond); err != nil {
				return err
			}
		}
		return nil
	}
}

func unlabelled(t *lab.Tray) bool { return t.Node().Labels[lab.LabelClique] == "" }

func stuck(role lab.Role) func(*lab.Tray) bool {
	return func(t *lab.Tray) bool {
		pod := t.Pod(role)
		if pod == nil || len(pod.Status.ContainerStatuses) == 0 {
			return false
		}
		waiting := pod.Status.ContainerStatuses[0].State.Waiting
		return waiting != nil && waiting.Reason == "CreateContainerError"
	}
}

func do(f func(*lab.Tray)) Action {
	return func(_ context.Context, r *lab.Rack) error {
		f(r.Target())
		return nil
	}
}

func inject(fault lab.Fault) Action { return do(func(t *lab.Tray) { t.Inject(fault) }) }

func reply(how redfish.Reply) Action { return do(func(t *lab.Tray) { t.BMC.SetReply(how) }) }

// by has an actor do something that needs no argument, such as (*lab.Tray).Cordon.
func by(actor lab.Actor, act func(*lab.Tray, context.Context, lab.Actor) error) Action {
	return func(ctx context.Context, r *lab.Rack) error { return act(r.Target(), ctx, actor) }
}

func setLabel(actor lab.Actor, key, value string) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().Label(ctx, actor, key, value) }
}

func taint(actor lab.Actor, key string) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().Taint(ctx, actor, key) }
}

func untaint(actor lab.Actor, key string) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().Untaint(ctx, actor, key) }
}

func deletePod(role lab.Role) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().DeletePod(ctx, role) }
}

func restartRollout(role lab.Role) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().RestartRollout(ctx, lab.Kubectl, role) }
}

func rebuildDomain(actor lab.Actor, name string) Action {
	return func(ctx context.Context, r *lab.Rack) error { return r.Target().RebuildDomain(ctx, actor, name) }
}

// runPod runs a pod on the rack's tray of that index, or on its last if it has fewer.
func runPod(tray int, pod lab.Pod) Action {
	return func(ctx context.Context, r *lab.Rack) error {
		return r.Trays[min(tray, len(r.Trays)-1)].RunPod(ctx, pod)
	}
}

func lastPeer(r *lab.Rack) *lab.Tray { return r.Trays[len(r.Trays)-1] }

// crash reboots a tray unasked, and waits for its kubelet to return.
func crash(which func(*lab.Rack) *lab.Tray) Action {
	return func(ctx context.Context, r *lab.Rack) error {
		tray, now := which(r), time.Now()
		tray.SetTiming(lab.Timing{Quick: true})
		tray.PowerCycle()
		return tray.AwaitAfter(ctx, lab.Booted, now)
	}
}

// addTenantRack adds a second clique, where somebody else's domain is Ready.
func addTenantRack(ctx context.Context, r *lab.Rack) error {
	_, err := r.AddNeighbour(ctx, lab.RackSpec{Trays: 2, Tenant: &lab.Tenant{}})
	return err
}
