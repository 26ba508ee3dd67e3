package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/judge"
)

func ownMarks(cfg *config.Config) []judge.Mark {
	return judge.MarksOf(cfg.Maintenance.Labels, cfg.Maintenance.Annotations)
}

func checkMarks(cfg *config.Config) error {
	for _, mark := range ownMarks(cfg) {
		if mark.Reserved() {
			return fmt.Errorf("maintenance.%ss cannot set %s: a run's verdict or clean-up depends on it", mark.Kind, mark.Key)
		}
	}
	return nil
}

func (s *Site) guard(found judge.Remediators, nodes []judge.Node) judge.Guard {
	g := found.Guard(ownMarks(s.config), nodes)
	g.HealthyTimeout, g.Quiet = api.Duration(s.config.Maintenance.HealthyTimeout), api.Duration(s.config.Maintenance.Quiet)
	return g
}

// planGuard adds to a run's plan its window, and what the remediators have against it.
func (s *Site) planGuard(v view, intent Intent, run *Run, plan *api.Plan) error {
	if loan := intent.Request.Loan; loan != nil && !loan.Guarded {
		return nil
	}
	var members []judge.Node
	for _, name := range run.Subject.Members {
		members = append(members, v.Nodes[name])
	}
	found, err := v.remediators()
	if err != nil {
		return err
	}
	run.Guard = s.guard(found, members)
	held, warnings := found.Held(members, run.Subject.Node)
	plan.Findings = slices.Concat(plan.Findings, found.StopsReboots(), held)
	plan.Warnings = slices.Concat(plan.Warnings, found.Unprotected(run.Guard.Marks, members), warnings)
	if intent.RebootOnly || !run.Guard.Needed() {
		run.Guard.Marks = nil
	} else if s.config.Maintenance.Skip {
		run.Guard.Marks = nil
		plan.Warnings = append(plan.Warnings, api.Warning{Code: api.WarnUnprotected, Message: "maintenance.skip is set, so a remediator may act on the rebooting node"})
	}
	if run.Guard.Idle() {
		run.Guard = judge.Guard{}
	}
	if plan.Marks = run.Guard.Describe(); len(plan.Marks) > 0 {
		plan.Findings = append(plan.Findings, v.mayNotMark()...)
	}
	return nil
}

func (s *Site) mayNotMark(ctx context.Context) []api.Finding {
	denied, _ := s.cluster.Denied(ctx, cluster.Homes{}.Permissions(cluster.Marking)) // if the cluster will not say, its refusal will
	if len(denied) == 0 {
		return nil
	}
	return []api.Finding{forbiddenTo(cmp.Or(s.cluster.User(ctx), "the kubeconfig's user"), denied)}
}

// Cover is the window that a run, or a rack, needs from now until its verdict.
func (r Run) Cover(now time.Time) Cover {
	timeouts := r.Subject.Timeouts
	lasts := time.Duration(timeouts.DomainForms+r.Guard.HealthyTimeout) + timeouts.WorstCase() + lockMargin
	return Cover{Holder: r.Holder, ClusterUID: r.ClusterUID, Guard: r.Guard, Expires: now.Add(lasts)}
}

// requireWindow prolongs the run's window by the worst case of this reboot.
func (s *Site) requireWindow(ctx context.Context, run Run) error {
	if len(run.Guard.Marks) == 0 {
		return nil
	}
	lost, err := s.writer.Prolong(ctx, run.Cover(time.Now()).window(), run.Subject.Members)
	if err == nil && len(lost) > 0 {
		return stopf(api.Expired, "start a new run", "this run's maintenance window no longer covers %s", judge.Several(lost))
	}
	return err
}

// requireClosedBreaker reads the breaker again, since it is evaluated late.
func (s *Site) requireClosedBreaker(ctx context.Context, run Run) error {
	breaker, err := s.cluster.Breaker(ctx, run.Guard.Breaker)
	if err != nil {
		return err
	}
	return stopIf(run.Guard.Breaker.Stops(breaker))
}

// WarnOfWindows gives a check the warnings that concern the whole cluster:
// remediators that no mark stops, and windows that have expired.
func (s *Site) WarnOfWindows(ctx context.Context, check *api.Check) {
	for i, plan := range check.Nodes {
		check.Nodes[i].Warnings = slices.DeleteFunc(plan.Warnings, func(w api.Warning) bool {
			if w.Code == api.WarnUnprotected && !slices.Contains(check.Warnings, w) {
				check.Warnings = append(check.Warnings, w)
			}
			return w.Code == api.WarnUnprotected
		})
	}
	if !slices.ContainsFunc(check.Nodes, func(p api.Plan) bool { return p.Cluster.UID != "" }) {
		return // the plans say why the cluster cannot be read
	}
	expired, err := s.expiredWindows(ctx)
	if err != nil {
		check.Warnings = append(check.Warnings, api.Warning{Code: api.WarnWindowExpired, Message: "whether any window has expired is unknown: " + err.Error()})
	}
	for _, window := range expired {
		check.Warnings = append(check.Warnings, api.Warning{
			Code:    api.WarnWindowExpired,
			Message: fmt.Sprintf("%s have outlived the run %s, and keep remediators away; `rejoin clean` removes them", window.What, window.Holder.Workflow),
		})
	}
}

func (s *Site) expiredWindows(ctx context.Context) ([]footprint.Leftover, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return s.writer.StaleWindows(ctx, func(api.Holder) bool { return false })
}

// SweepWindows removes the expired windows that no workflow of the given task
// queue will close, and says what it has removed.
func (s *Site) SweepWindows(ctx context.Context, queue string) (removed []footprint.Leftover, err error) {
	expired, err := s.expiredWindows(ctx)
	for _, window := range expired {
		described, unknown := s.temporal.DescribeWorkflowExecution(ctx, window.Holder.Workflow, "")
		if unknown == nil && described.GetExecutionConfig().GetTaskQueue().GetName() == queue &&
			described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING &&
			described.GetWorkflowExecutionInfo().GetType().GetName() == api.MaintenanceWindowWorkflow {
			continue
		}
		if failed := window.Remove(ctx); failed != nil {
			err = failed
		} else {
			removed = append(removed, window)
		}
	}
	return removed, err
}
