package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/phrase"
	"github.com/rejoin/rejoin/internal/render/markdown"
	"github.com/rejoin/rejoin/internal/seq"
	"github.com/rejoin/rejoin/internal/step"
)

// MaintenanceWindow keeps remediators off some nodes until it gets the signal
// "end" and they are healthy, or until it expires or is cancelled. It then
// restores their labels and annotations.
func MaintenanceWindow(ctx workflow.Context, request api.WindowRequest) (api.Window, error) {
	ctx = cancelledBySignal(ctx)
	w := newWindow(ctx)
	answerProgress(ctx, "The window as it stands", w.progress)
	err := w.plan(ctx, request)
	if err == nil {
		err = w.open(ctx, w.report.Nodes)
	}
	if err == nil {
		err = w.hold(ctx)
	}
	return w.close(ctx, err)
}

// PlanWindow says what [MaintenanceWindow] would do on this worker, and changes nothing.
func PlanWindow(ctx workflow.Context, request api.WindowRequest) (api.Window, error) {
	w := newWindow(ctx)
	if err := w.plan(ctx, request); err != nil {
		return finding.StoppedWindow(w.report, api.WindowPlanned, findingsOf(err)), nil
	}
	return w.report.In(api.WindowPlanned, "", "a window can be opened"), nil
}

type window struct {
	marks
	report     api.Window // but for what the marks have learnt
	searchable bool
}

func newWindow(ctx workflow.Context) *window {
	untag(ctx)
	info := workflow.GetInfo(ctx)
	w := &window{report: api.NewWindow(info.WorkflowExecution.ID)}
	w.report.StartedAt = api.At(info.WorkflowStartTime)
	return w
}

func (w *window) plan(ctx workflow.Context, request api.WindowRequest) error {
	if err := request.Validate(); err != nil {
		return invalid(err)
	}
	plan, err := ask(described(ctx, "Find the nodes and the remediators"), step.PlanWindow, request)
	if err != nil {
		return err
	}
	w.Window, w.searchable = plan.Window, plan.Searchable
	w.report.StartedAt = api.At(w.report.StartedAt.Add(plan.StartDelay))
	w.Holder, w.Expires = ownHolder(ctx), w.report.StartedAt.Add(time.Duration(cmp.Or(request.For, api.DefaultWindow)))
	plan.Report.RunID, plan.Report.StartedAt, plan.Report.ExpiresAt = w.report.RunID, w.report.StartedAt, api.At(w.Expires)
	w.report = plan.Report
	if workflow.GetInfo(ctx).WorkflowType.Name != api.PlanWindowWorkflow {
		w.tagNodes(ctx, request.Rack, plan.ListsNodes)
	}
	w.enter(ctx, api.WindowOpening, api.StillRunning, "the window is not open yet")
	return finding.Stop(w.report.Findings...)
}

// hold returns when the window is ended, expires or is cancelled.
func (w *window) hold(ctx workflow.Context) (err error) {
	w.keep(ctx)
	w.enter(ctx, api.WindowOpen, "", "the window is open")
	timing, cancel := workflow.WithCancel(ctx)
	end := signal(ctx, api.EndSignal, "Close the window once its nodes are healthy")
	expiry := workflow.NewTimerWithOptions(timing, max(0, w.Expires.Sub(workflow.Now(ctx))), workflow.TimerOptions{Summary: "The window expires"})
	workflow.NewSelector(ctx).
		AddFuture(expiry, func(fired workflow.Future) {
			err = fired.Get(ctx, nil)
			w.report.Expired = err == nil
		}).
		AddReceive(end, func(signals workflow.ReceiveChannel, _ bool) {
			var ended step.End
			signals.Receive(ctx, &ended)
			w.report.CommandExitCode = ended.ExitCode
		}).
		Select(ctx)
	cancel()
	return err
}

// close restores the nodes, whatever ended the window.
func (w *window) close(ctx workflow.Context, stopped error) (api.Window, error) {
	w.enter(ctx, api.WindowClosing, api.StillRunning, "the window is closing, as soon as its nodes are healthy")
	w.report.Unhealthy = append(w.report.Unhealthy, w.handBack(ctx, stopped == nil)...)
	ctx = lasting(ctx)
	w.report.Leftovers = append(w.report.Leftovers, w.restore(ctx)...)
	w.report.FinishedAt = api.At(workflow.Now(ctx))
	switch {
	case len(w.report.Leftovers) > 0:
		w.enter(ctx, api.WindowClosed, api.ClusterUnreachable, "the window could not restore its nodes; run `rejoin clean`")
	case stopped != nil:
		w.report = finding.StoppedWindow(w.report, api.WindowClosed, findingsOf(stopped))
		w.show(ctx)
	case w.report.Expired:
		w.enter(ctx, api.WindowClosed, "", "the window has expired, and its marks are off")
	case w.report.CommandExitCode != nil && *w.report.CommandExitCode != 0:
		w.enter(ctx, api.WindowClosed, "", fmt.Sprintf("its command exited %d; the window has closed, and its marks are off", *w.report.CommandExitCode))
	default:
		w.enter(ctx, api.WindowClosed, "", "the window has closed, and its marks are off")
	}
	report := w.progress()
	if w.searchable {
		tag(ctx, keyword(api.VerdictAttribute, string(report.Verdict)))
	}
	return ending(report, report.Verdict, fmt.Sprintf("%s: %s", report.Reason, report.Message))
}

func (w *window) restore(ctx workflow.Context) (leftovers []string) {
	if w.ClusterUID == "" {
		return nil // it never reached a cluster
	}
	if err := do(described(ctx, "Restore the nodes' labels and annotations"), step.CloseWindow, w.Window); err != nil {
		return []string{"the window's marks may remain: " + findingsOf(err)[0].Message}
	}
	return nil
}

func (w *window) enter(ctx workflow.Context, state api.WindowState, reason api.Reason, message string) {
	w.report = w.report.In(state, reason, message)
	w.show(ctx)
}

func (w *window) show(ctx workflow.Context) {
	details := fmt.Sprintf("**%s**: %s.", w.report.State, markdown.Escape(w.report.Message))
	if w.report.State == api.WindowOpen {
		details += fmt.Sprintf(" It expires at %s; the signal `%s` ends it sooner.", phrase.Time(w.Expires), api.EndSignal)
	}
	if nodes := w.report.Nodes; len(nodes) > 0 {
		details += "\n\nNodes: " + markdown.Escape(phrase.List(nodes))
	}
	workflow.SetCurrentDetails(ctx, details)
}

func (w *window) progress() api.Window {
	report := w.report
	report.Nodes, report.Warnings = seq.AppendNew(report.Nodes, w.joined...), append(slices.Clip(report.Warnings), w.warnings...)
	return report
}
