package activities

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/errgroup"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/bmc"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/reboot"
	"github.com/rejoin/rejoin/internal/render"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/track"
)

func (a steps) registerNode(r worker.ActivityRegistry) {
	serve(r, step.Preflight, a.preflight)
	serveAction(r, step.LockClique, a.lockClique)
	serveAction(r, step.CheckDrained, a.site.CheckDrained)
	serveAction(r, step.CreateProbe, a.site.CreateProbe)
	serveAction(r, step.AwaitWorkload, a.awaitWorkload)
	serve(r, step.CaptureBootID, a.captureBootID)
	serve(r, step.WatchForIntervention, a.watchForIntervention)
	serve(r, step.Reboot, a.reboot)
	serve(r, step.ConfirmReboot, a.confirmReboot)
	serve(r, step.ReadPowerState, a.readPowerState)
	serve(r, step.AwaitNodeRegistered, a.awaitStage(api.NodeRegistered))
	serve(r, step.AwaitCliqueLabel, a.awaitStage(api.CliqueLabelRepublished))
	serve(r, step.AwaitDaemon, a.awaitStage(api.DaemonRescheduled))
	serve(r, step.AwaitDomain, a.awaitStage(api.DomainReady))
	serve(r, step.Settle, a.await(judge.Ledger.Decided))
	serve(r, step.CleanUp, a.cleanUp)
	serve(r, step.SaveReport, a.saveReport)
}

func (a steps) preflight(ctx context.Context, intent step.Intent) (step.NodePlan, error) {
	if intent.Request.Loan != nil { // a tray starts at once
		return patiently(ctx, a.site, planner.Node, intent)
	}
	delay, err := a.startDelay(ctx)
	if err != nil {
		return step.NodePlan{}, err
	}
	if intent.Delayable {
		intent.Request.Until = intent.Request.Until.Add(delay)
	}
	plan, err := patiently(ctx, a.site, planner.Node, intent)
	plan.StartDelay = delay
	return plan, err
}

// lockClique takes the lock for long enough to form a domain.
func (a steps) lockClique(ctx context.Context, spec gate.Spec) error {
	return a.site.LockClique(ctx, spec.ClusterUID, func() gate.Lock {
		return spec.LockFor(time.Now(), time.Duration(spec.Subject.Timeouts.DomainForms))
	})
}

func runID(ctx context.Context) string { return activity.GetInfo(ctx).WorkflowExecution.RunID }

func (a steps) awaitWorkload(ctx context.Context, in step.Forming) error {
	t, release := a.trackers.Use(runID(ctx), in.Spec, nil)
	defer release()
	go a.site.Listen(ctx, in.Spec.Subject.Members)
	_, err := t.Formed(ctx, in.Deadline)
	return err
}

func (a steps) captureBootID(ctx context.Context, in step.Forming) (judge.Ledger, error) {
	t, release := a.trackers.Use(runID(ctx), in.Spec, nil)
	defer release()
	go a.site.Listen(ctx, in.Spec.Subject.Members)
	if err := t.AwaitWhole(ctx, in.Deadline); err != nil {
		return judge.Ledger{}, err
	}
	// The links are read meanwhile. The baseline comes last, so that it is fresh.
	a.recorders.Of(workflowID(ctx), in.Spec).Before(ctx)
	return t.Capture(ctx, in.Deadline)
}

func workflowID(ctx context.Context) string { return activity.GetInfo(ctx).WorkflowExecution.ID }

func (a steps) resume(ctx context.Context, w step.Watch) (_ *track.Tracker, release func()) {
	spec, id := gate.Spec{Holder: w.Holder, ClusterUID: w.ClusterUID, Subject: w.Ledger.Baseline.Subject}, workflowID(ctx)
	t, release := a.trackers.Use(runID(ctx), spec, &w.Ledger)
	if !w.Ledger.RequestedAt.IsZero() { // so the request has had its answer
		t.Beside(func(ctx context.Context) { a.recorders.Of(id, spec).Follow(ctx, t) })
	}
	return t, release
}

func (a steps) watchForIntervention(ctx context.Context, w step.Watch) (judge.Ledger, error) {
	t, release := a.resume(ctx, w)
	defer release()
	return t.News(ctx, w.Ledger)
}

type wait = func(context.Context, step.Watch) (judge.Ledger, error)

// awaitStage returns the ledger when its stage holds or has missed its deadline.
func (a steps) awaitStage(stage api.Stage) wait {
	return a.await(func(l judge.Ledger) bool { return l.Resolved(stage) }, stage)
}

func (a steps) confirmReboot(ctx context.Context, w step.Watch) (judge.Ledger, error) {
	if w.Announce {
		go a.announceReboot(ctx, w)
	}
	return a.awaitStage(api.RebootConfirmed)(ctx, w)
}

// await ends as a miss if one of the stages, or else of all conditions, has been given up.
func (a steps) await(done func(judge.Ledger) bool, stages ...api.Stage) wait {
	return func(ctx context.Context, w step.Watch) (judge.Ledger, error) {
		t, release := a.resume(ctx, w)
		defer release()
		seen, err := t.Await(ctx, w.Ledger, done)
		if why := seen.Missed(stages...); err == nil && why != "" && w.TakesMisses {
			return judge.Ledger{}, step.Miss(why, seen)
		}
		return seen, err
	}
}

func (a steps) reboot(ctx context.Context, order step.Order) (step.Receipt, error) {
	request := reboot.Request{
		Order: order, Site: a.site, WorkflowID: workflowID(ctx), RunID: runID(ctx),
		Sent: func(outcome bmc.Outcome) {
			activity.GetMetricsHandler(ctx).WithTags(map[string]string{"outcome": string(outcome)}).Counter("rejoin_resets_total").Inc(1)
		},
		Warn: func(err error) { activity.GetLogger(ctx).Warn(err.Error()) },
	}
	if order.Ledger != nil {
		var release func()
		request.Tracker, release = a.trackers.Use(runID(ctx), order.Spec, order.Ledger)
		defer release()
	}
	return request.Send(ctx)
}

func (a steps) readPowerState(ctx context.Context, spec gate.Spec) (string, error) {
	return reboot.PowerState(ctx, a.site, spec), nil
}

func (a steps) cleanUp(ctx context.Context, d step.Departure) (step.Remains, error) {
	var collected step.Collected
	if e := d.Ending; e != nil {
		collected = a.recorders.Of(workflowID(ctx), e.Spec).Collect(ctx, runID(ctx), *e)
	}
	a.trackers.End(runID(ctx))
	remains := a.site.Leave(ctx, d)
	remains.Collected = collected
	return remains, ctx.Err()
}

// saveReport keeps the attempt in the cluster and the report here, each even if the other fails.
func (a steps) saveReport(ctx context.Context, report api.Report) (host string, err error) {
	keep := a.site.State.SaveReport
	if report.Campaign != "" {
		keep = a.site.State.SaveTray
	}
	host, _ = os.Hostname()   // it is only a hint
	var saving errgroup.Group // it may wait for room, and must not keep a failure out of the cluster
	saving.Go(func() error {
		return a.save(ctx, keep, report.RunID, func(p render.Printer) error { return p.Report(report) })
	})
	recording := ctx
	if slices.ContainsFunc(report.Warnings, func(w api.Warning) bool { return w.Code == api.WarnCleanUpFailed }) {
		// The cluster has just had all the patience there is.
		var cancel context.CancelFunc
		recording, cancel = context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
	}
	return host, errors.Join(a.site.Record(recording, report), saving.Wait())
}
