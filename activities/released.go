package activities

import (
	"context"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/rejoin/rejoin/api"
	"github.com/rejoin/rejoin/internal/campaign"
	"github.com/rejoin/rejoin/internal/cluster"
	"github.com/rejoin/rejoin/internal/config"
	"github.com/rejoin/rejoin/internal/evidence"
	"github.com/rejoin/rejoin/internal/finding"
	"github.com/rejoin/rejoin/internal/footprint"
	"github.com/rejoin/rejoin/internal/gate"
	"github.com/rejoin/rejoin/internal/inventory"
	"github.com/rejoin/rejoin/internal/judge"
	"github.com/rejoin/rejoin/internal/planner"
	"github.com/rejoin/rejoin/internal/site"
	"github.com/rejoin/rejoin/internal/state"
	"github.com/rejoin/rejoin/internal/step"
	"github.com/rejoin/rejoin/internal/track"
)

// This file keeps the names of an earlier release working. Nothing in rejoin
// uses them. Each type's JSON is part of that of the payload that has taken its place.

// Deprecated: these are the payloads of package internal/step.
type (
	Intent      step.Intent
	Watch       step.Watch
	Receipt     step.Receipt
	Departure   step.Departure
	Roster      step.CliqueIntent
	Fate        campaign.Rebooted
	FleetIntent step.FleetIntent
	Spare       campaign.Spare
	Handback    step.Handback
	Event       string

	Run struct {
		Holder     api.Holder    `json:"holder"`
		ClusterUID string        `json:"cluster_uid"`
		Until      time.Time     `json:"until"`
		Subject    judge.Subject `json:"subject"`
		Excuse     judge.Excuse  `json:"excuse"`
		Guard      judge.Guard   `json:"guard,omitzero"`
		SharedUUID bool          `json:"shared_uuid,omitempty"`
	}
	Brief struct {
		Plan       api.Plan `json:"plan"`
		Run        Run      `json:"run"`
		BootID     string   `json:"boot_id"`
		Searchable bool     `json:"searchable"`
	}
	Forming struct {
		Run      Run       `json:"run"`
		Deadline time.Time `json:"deadline"`
	}
	Order struct {
		Run    Run           `json:"run"`
		BootID string        `json:"boot_id"`
		Ledger *judge.Ledger `json:"ledger,omitempty"`
	}
	Aftermath struct {
		Leftovers []string `json:"leftovers,omitempty"`
		Recorded  *Receipt `json:"recorded,omitempty"`
	}
	FleetBrief struct {
		Plan       api.FleetPlan     `json:"plan"`
		Spared     api.Packed[Spare] `json:"spared,omitempty"`
		Searchable bool              `json:"searchable"`
	}
	Muster struct {
		Recorded  []string      `json:"recorded,omitempty"`
		Obstacles []api.Finding `json:"obstacles,omitempty"`
		Refused   []api.Tray    `json:"refused,omitempty"`
		Ready     []string      `json:"ready,omitempty"`
		Run       Run           `json:"run,omitzero"`
	}
	Notice struct {
		Event   Event       `json:"event"`
		RunID   string      `json:"run_id"`
		Node    string      `json:"node,omitempty"`
		Verdict api.Verdict `json:"verdict,omitempty"`
		Reason  api.Reason  `json:"reason,omitempty"`
		Message string      `json:"message"`
		Summary api.Summary `json:"summary,omitzero"`
		Text    string      `json:"text"`
	}
	Cover struct {
		Holder     api.Holder    `json:"holder"`
		ClusterUID string        `json:"cluster_uid"`
		Guard      judge.Guard   `json:"guard"`
		Expires    time.Time     `json:"expires"`
		Scope      cluster.Scope `json:"scope,omitzero"`
	}
	WindowBrief struct {
		Window     api.Window `json:"window"`
		Cover      Cover      `json:"cover"`
		Searchable bool       `json:"searchable"`
	}
	Marking struct {
		Cover Cover    `json:"cover"`
		Nodes []string `json:"nodes"`
	}
	Closing struct {
		Cover    Cover     `json:"cover"`
		Deadline time.Time `json:"deadline"`
	}
)

// Deprecated: these have moved to internal packages.
const (
	OrdersSignal       = step.OrdersSignal
	FirstFailure Event = Event(campaign.FirstFailure)
	Halted       Event = Event(campaign.Halted)
	Finished     Event = Event(campaign.Finished)
)

// Activities has a method for each activity of the first release, under its
// name. A campaign needs more than those.
//
// Deprecated: use [Site.Register].
type Activities struct{ s steps }

// Deprecated: use [Site.Register].
func New(ctx context.Context, s *Site) *Activities {
	return &Activities{steps{s.site, track.New(ctx, s.site), evidence.New(s.site)}}
}

func (a *Activities) Preflight(ctx context.Context, in Intent) (Brief, error) {
	return ask[Brief](ctx, a.s.preflight, in)
}
func (a *Activities) LockClique(ctx context.Context, in Run) error {
	return act(ctx, a.s.lockClique, in)
}
func (a *Activities) CheckDrained(ctx context.Context, in Run) error {
	return act(ctx, a.s.site.CheckDrained, in)
}
func (a *Activities) CreateProbe(ctx context.Context, in Run) error {
	return act(ctx, a.s.site.CreateProbe, in)
}
func (a *Activities) AwaitWorkload(ctx context.Context, in Forming) error {
	return act(ctx, a.s.awaitWorkload, in)
}
func (a *Activities) CaptureBootID(ctx context.Context, in Forming) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.captureBootID, in)
}
func (a *Activities) WatchForIntervention(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.watchForIntervention, in)
}
func (a *Activities) Reboot(ctx context.Context, in Order) (Receipt, error) {
	return ask[Receipt](ctx, a.s.reboot, in)
}
func (a *Activities) ConfirmReboot(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.awaitStage(api.RebootConfirmed), in)
}
func (a *Activities) ReadPowerState(ctx context.Context, in Run) (string, error) {
	return ask[string](ctx, a.s.readPowerState, in)
}
func (a *Activities) AwaitNodeRegistered(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.awaitStage(api.NodeRegistered), in)
}
func (a *Activities) AwaitCliqueLabel(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.awaitStage(api.CliqueLabelRepublished), in)
}
func (a *Activities) AwaitDaemon(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.awaitStage(api.DaemonRescheduled), in)
}
func (a *Activities) AwaitDomain(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.awaitStage(api.DomainReady), in)
}
func (a *Activities) Settle(ctx context.Context, in Watch) (judge.Ledger, error) {
	return ask[judge.Ledger](ctx, a.s.await(judge.Ledger.Decided), in)
}
func (a *Activities) CleanUp(ctx context.Context, in Departure) (Aftermath, error) {
	return ask[Aftermath](ctx, a.s.cleanUp, in)
}
func (a *Activities) SaveReport(ctx context.Context, in api.Report) error {
	_, err := ask[string](ctx, a.s.saveReport, in)
	return err
}
func (a *Activities) PlanFleet(ctx context.Context, in FleetIntent) (FleetBrief, error) {
	return ask[FleetBrief](ctx, a.s.planFleet, in)
}
func (a *Activities) MusterClique(ctx context.Context, in Roster) (Muster, error) {
	return ask[Muster](ctx, a.s.planClique, in)
}
func (a *Activities) ReadFate(ctx context.Context, in Departure) (Fate, error) {
	return ask[Fate](ctx, a.s.readReboot, in)
}
func (a *Activities) AdoptTray(ctx context.Context, in string) (api.Report, error) {
	return ask[api.Report](ctx, a.s.adoptTray, in)
}
func (a *Activities) RecallRack(ctx context.Context, in string) (api.CampaignResult, error) {
	return ask[api.CampaignResult](ctx, a.s.recallRack, in)
}
func (a *Activities) Notify(ctx context.Context, in Notice) ([]api.Warning, error) {
	return ask[[]api.Warning](ctx, a.s.notify, in)
}
func (a *Activities) SaveCampaign(ctx context.Context, in api.CampaignResult) error {
	return act(ctx, a.s.saveCampaign, in)
}
func (a *Activities) PlanWindow(ctx context.Context, in api.WindowRequest) (WindowBrief, error) {
	return ask[WindowBrief](ctx, a.s.planWindow, in)
}
func (a *Activities) OpenWindow(ctx context.Context, in Marking) error {
	return act(ctx, a.s.openWindow, in)
}
func (a *Activities) AwaitNewNodes(ctx context.Context, in Cover) ([]string, error) {
	return ask[[]string](ctx, a.s.awaitNewNodes, in)
}
func (a *Activities) MarkNewNodes(ctx context.Context, in Marking) ([]api.Warning, error) {
	return ask[[]api.Warning](ctx, a.s.markNewNodes, in)
}
func (a *Activities) AwaitHealthy(ctx context.Context, in Closing) (Handback, error) {
	return ask[Handback](ctx, a.s.awaitHealthy, in)
}
func (a *Activities) CloseWindow(ctx context.Context, in Cover) error {
	return act(ctx, a.s.closeWindow, in)
}
func (a *Activities) AwaitClique(ctx context.Context, in Roster, deadline time.Time) error {
	return a.s.awaitClique(ctx, step.CliqueIntent(in), deadline)
}
func (a *Activities) RelayOrders(ctx context.Context, racks []string, orders api.Orders) error {
	return a.s.relayOrders(ctx, racks, orders)
}

func ask[OldOut, OldIn, In, Out any](ctx context.Context, do func(context.Context, In) (Out, error), in OldIn) (OldOut, error) {
	out, err := do(ctx, recast[In](in))
	return recast[OldOut](out), failure(err)
}

func act[OldIn, In any](ctx context.Context, do func(context.Context, In) error, in OldIn) error {
	return failure(do(ctx, recast[In](in)))
}

// recast goes between a released type and its successor by their JSON, which neither can fail to have.
func recast[To, From any](from From) (to To) {
	text, _ := json.Marshal(from)
	_ = json.Unmarshal(text, &to)
	return to
}

// Deprecated: rejoin no longer uses it.
func NewSite(cfg *config.Config) (*Site, error) {
	s, err := site.Open(cfg)
	if err != nil {
		return nil, err
	}
	return At(s), nil
}

// Deprecated: rejoin no longer uses it.
func (s *Site) Join(temporal client.Client, reports *state.Dir, searchable bool) {
	s.site.Temporal, s.site.State, s.site.HasAttributes = temporal, reports, func(context.Context) bool { return searchable }
}

// Deprecated: rejoin no longer uses it.
func (s *Site) Inventory() (*inventory.Inventory, error) { return s.site.Inventory() }

// Deprecated: rejoin no longer uses it.
func (s *Site) Explain(err error) []api.Finding {
	if findings := Findings(err); findings != nil {
		return findings
	}
	return s.site.Explain(err)
}

// Deprecated: rejoin no longer uses it.
func (s *Site) Ready(ctx context.Context) error {
	_, err := s.site.RequireCluster(ctx, "")
	return err
}

// Deprecated: rejoin no longer uses it.
func (s *Site) RequireCluster(ctx context.Context, uid string) []api.Finding {
	_, err := s.site.RequireCluster(ctx, uid)
	return finding.Of(err)
}

// Deprecated: rejoin no longer uses it.
func (s *Site) Leftovers(ctx context.Context) ([]footprint.Leftover, error) {
	return s.site.Leftovers(ctx)
}

// Deprecated: rejoin no longer uses it.
func (s *Site) SweepWindows(ctx context.Context, queue string) ([]footprint.Leftover, error) {
	return s.site.SweepWindows(ctx, queue)
}

// Deprecated: rejoin no longer uses it.
func (s *Site) Plan(ctx context.Context, in Intent) api.Plan {
	return planner.Preview(ctx, s.site, step.Intent(in))
}

// Deprecated: rejoin no longer uses it.
func (s *Site) PlanAll(ctx context.Context) []api.Plan { return planner.Inventory(ctx, s.site) }

// Deprecated: rejoin no longer uses it.
func (s *Site) PlanFleet(ctx context.Context, in api.FleetRequest) api.FleetPlan {
	return planner.PreviewFleet(ctx, s.site, in)
}

// Deprecated: rejoin no longer uses it.
func (s *Site) PlanWindow(ctx context.Context, in api.WindowRequest) api.Window {
	return planner.PreviewWindow(ctx, s.site, in)
}

// Deprecated: rejoin no longer uses it.
func (s *Site) WarnOfWindows(ctx context.Context, in *api.Check) {
	planner.WarnOfWindows(ctx, s.site, in)
}

func (r Run) Cover(now time.Time) Cover { return recast[Cover](recast[gate.Spec](r).Window(now)) }

// Deprecated: rejoin no longer uses it.
func Stop(findings ...api.Finding) error { return step.Failure(finding.Stop(findings...)) }

// Deprecated: rejoin no longer uses it.
func Findings(err error) []api.Finding { return step.Findings(err) }

// Deprecated: rejoin no longer uses it.
func Timeouts(cfg *config.Config) api.Timeouts { return site.Timeouts(cfg) }

// Deprecated: rejoin no longer uses it.
func AlreadyRebooted(node string, at time.Time) api.Finding { return gate.AlreadyRebooted(node, at) }

// Deprecated: rejoin no longer uses it.
func StoppedWindow(w api.Window, state api.WindowState, findings []api.Finding) api.Window {
	return finding.StoppedWindow(w, state, findings)
}
