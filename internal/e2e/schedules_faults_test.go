package e2e

import (
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/schedule"
)

// armReboot gives the reboot that has just been asked for the schedule's inherent faults.
func (g *game) armReboot() {
	fault := lab.Fault{
		OtherMachine: g.Has(schedule.OtherMachine), Graceful: g.Has(schedule.Graceful),
		RecreatesNode: g.Has(schedule.NodeRecreated, schedule.LabelSelected), Unselected: g.Has(schedule.LabelSelected),
	}
	if g.Has(schedule.OtherDriver) {
		fault.GPUDriver = schedule.OtherGPUDriver
	}
	if g.Has(schedule.StaleDaemon) {
		fault.Daemon = lab.Stale
	}
	if g.Has(schedule.StaleLabel) {
		fault.Discovery = lab.Stale
	}
	if g.Has(schedule.ClockJumps) {
		fault.ClockJump = time.Hour
	}
	g.Target().Arm(fault)
}

// strike does a fault to the cluster, and notes it. One that finds its pod or its Node gone has missed.
func (g *game) strike(f schedule.Fault) {
	tray := g.Target()
	if f.Kind.OnPeer() {
		tray = g.Rack.Trays[len(g.Rack.Trays)-1]
	}
	e := schedule.Event{What: f.Kind.Shows(), Tray: tray.Name, Sent: time.Now(), Cause: f.Kind}
	undo, err := g.do(f.Kind, tray, &e)
	if e.At = time.Now(); err == nil && undo != nil {
		_ = lab.Pause(g.running, f.Lasts)
		assert.NoError(g.t, unlessMissed(undo()), f)
		e.Gone = time.Now()
	}
	if err == nil {
		g.note(e)
	}
	assert.NoError(g.t, unlessMissed(err), f)
}

func unlessMissed(err error) error {
	if errors.Is(err, lab.ErrAbsent) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (g *game) do(kind schedule.Kind, tray *lab.Tray, e *schedule.Event) (undo func() error, err error) {
	const agent, taint = "cilium-agent", "node.cilium.io/agent-not-ready"
	ctx := g.ctx
	switch kind {
	case schedule.TargetDies, schedule.PeerDies:
		err = tray.Die(ctx)
	case schedule.TargetPowersOff, schedule.PeerPowersOff:
		err = tray.PowerOff(ctx)
	case schedule.TargetReboots, schedule.PeerReboots:
		tray.PowerCycle()
	case schedule.Cordon, schedule.OperatorCordon:
		actor := map[schedule.Kind]lab.Actor{schedule.Cordon: lab.Kubectl, schedule.OperatorCordon: "driver-manager"}[kind]
		return func() error { return tray.Uncordon(ctx, actor) }, tray.Cordon(ctx, actor)
	case schedule.StartupTaint:
		return func() error { return tray.Untaint(ctx, agent, taint) }, tray.Taint(ctx, agent, taint)
	case schedule.LabelOperand:
		err = tray.Label(ctx, lab.Kubectl, "nvidia.com/gpu.deploy.device-plugin", "true")
	case schedule.LabelSelected:
		err = tray.SelectForDriver(ctx, lab.Kubectl)
	case schedule.UnrelatedLabel:
		err = tray.Label(ctx, lab.Kubectl, "example.com/owner", "research")
	case schedule.RestartPlugin:
		err = tray.RestartRollout(ctx, lab.Kubectl, lab.PluginPod)
	case schedule.DeletePlugin, schedule.DeletePeerPlugin:
		err = tray.DeletePod(ctx, lab.PluginPod)
	case schedule.DeleteDaemon:
		err = tray.DeletePod(ctx, lab.DaemonPod)
	case schedule.DeleteToolkit:
		err = tray.DeletePod(ctx, lab.ToolkitPod)
	case schedule.DeleteController:
		e.Tray, err = "", g.DeleteControllerPod(ctx)
	case schedule.EvictPlugin:
		err = tray.EvictPod(ctx, "descheduler", lab.PluginPod)
	case schedule.GitOpsSync:
		err = tray.AnnotateDaemonSet(ctx, "argocd-controller", lab.PluginPod, "argocd.argoproj.io/tracking-id", "dra-driver")
	case schedule.OperatorRolls:
		err = tray.AnnotateTemplate(ctx, "gpu-operator", lab.DiscoveryPod, "nvidia.com/last-applied-hash", "2")
	case schedule.DomainRebuilt:
		err = g.whileRunning(tray.RebuildDomain(g.running, "argocd-controller", ""))
	case schedule.Bystander:
		err = g.whileRunning(tray.RunPod(g.running, lab.Pod{Name: string(kind)}))
	case schedule.TenantOnTarget, schedule.TenantOnPeer:
		err = g.whileRunning(tray.RunPod(g.running, lab.Pod{Name: string(kind), GPU: lab.ByResource}))
	case schedule.TenantByRuntime:
		err = g.whileRunning(tray.RunPod(g.running, lab.Pod{Name: string(kind), GPU: lab.ByRuntime}))
	default:
		assert.True(g.t, kind.Inherent(), "a game cannot play %s", kind)
		e.Sent = lastFact(tray, lab.Booted).Sent
	}
	return nil, err
}

// whileRunning excuses a wait that the run's end has cut short.
func (g *game) whileRunning(err error) error {
	if g.running.Err() != nil {
		return nil
	}
	return err
}
